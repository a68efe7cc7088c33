:- module(rrl_relations,
          [ system_relation/1,          % ?Goal
            relation_goal/3,            % +Domain, +Relation, -Goal
            step_towards_goals/7,       % +Domain, +Edge, ?Target, ?Steps, -Next, -Goal1, -Goal2
            define_system_relations/1   % +Domain
          ]).
:- use_module(rrl_analysis).
:- use_module(rrl_declarations).
:- use_module(rrl_goals).
:- use_module(rrl_state).
:- set_prolog_flag(optimise, true).

/** <module> The relations that rrl derives for every domain

  | goal_unmet(Fact)                    | wanted(Fact) holds and Fact is false |
  | goal_met(Fact)                      | wanted(Fact) holds and Fact is true |
  | chain_of(on(X, Y))                  | the transitive closure of on/2 |
  | steps_along(road(X, Y), N)          | the shortest path from X to Y has N edges |
  | step_towards(road(X, Y), Target, N) | the edge starts a shortest path, of length N, to Target |
  | unsettled_along(on, X)              | X, or a node reachable from X by on/2, violates the goal |

rrl_goals.pl extends the first two to the literals of negative, disjunctive and quantified goals.

An edge is a fact of a declared predicate, or wanted/1 of one. Its endpoints are its two arguments
or, if it has more, the first two of the same type. Each other argument filters the edges, or is
the wildcard `*`. avoiding(Name, Edge) has the edges of Edge whose second endpoint doesn't satisfy
the declared unary predicate Name.
*/

%!  system_relation(?Goal) is nondet.
%
%   Goal is one of the relations in the table above.

system_relation(goal_unmet(_)).
system_relation(goal_met(_)).
system_relation(chain_of(_)).
system_relation(steps_along(_, _)).
system_relation(step_towards(_, _, _)).
system_relation(unsettled_along(_, _)).

%!  define_system_relations(+Domain) is det.
%
%   Define the system relations in Domain, so that its rules and console queries can call them.

define_system_relations(Domain) :-
    forall(( system_relation(Head), \+ local_predicate(Domain, Head) ),
           assertz(Domain:(Head :- rrl_relations:call_relation(Domain, Head)))).

call_relation(Domain, Relation) :-
    relation_goal(Domain, Relation, Goal),
    call(Goal).

%!  relation_goal(+Domain, +Relation, -Goal) is semidet.
%
%   Goal enumerates Relation correctly whichever arguments are bound when it is called. Fails unless
%   Relation is a declared predicate, legal/1, wanted/1 or a system relation.

relation_goal(_, Relation, _) :-
    var(Relation), !, fail.
relation_goal(Domain, Relation, Goal) :-
    declared_relation(Domain, Relation, Kind, Types), !,
    (   Kind == derived
    ->  derived_goal(Domain, Relation, Types, Goal)
    ;   Goal = Domain:Relation
    ).
relation_goal(Domain, legal(Action), Goal) :-
    hook_goal(Domain, legal, Action, Goal).
relation_goal(Domain, wanted(Fact), Goal) :-
    hook_goal(Domain, wanted, Fact, Goal).
relation_goal(Domain, goal_unmet(Fact), Goal) :-
    (   goal_part_goal(Domain, unmet, Fact, Goal)
    ->  true
    ;   wanted_goals(Domain, Fact, Wanted, Holds), Goal = (Wanted, \+ Holds)
    ).
relation_goal(Domain, goal_met(Fact), Goal) :-
    (   goal_part_goal(Domain, met, Fact, Goal)
    ->  true
    ;   wanted_goals(Domain, Fact, Wanted, Holds), Goal = (Wanted, \+ \+ Holds)
    ).
relation_goal(Domain, chain_of(Edge), ( Guard, rrl_relations:reachable(Graph, From, To) )) :-
    edge_graph(Domain, Edge, Graph, From, To, Guard).
relation_goal(Domain, steps_along(Edge, Steps),
              ( Guard, rrl_relations:path_length(Graph, From, To, Steps) )) :-
    edge_graph(Domain, Edge, Graph, From, To, Guard).
relation_goal(Domain, step_towards(Edge, Target, Steps), (Distance, NextEdge)) :-
    step_towards_goals(Domain, Edge, Target, Steps, _, Distance, NextEdge).
relation_goal(Domain, unsettled_along(Name, Object), rrl_relations:is_unsettled(Graph, Object)) :-
    atom(Name),
    functor(Edge, Name, 2),
    edge_graph(Domain, Edge, Graph, _, _, _).

hook_goal(Domain, Name, Argument, Goal) :-
    Direct =.. [Name, Argument],
    (   Domain:'$feature'(mode_independent(Direct))
    ->  Goal = Domain:Direct
    ;   Free =.. [Name, Answer],
        Goal = (Domain:Free, Answer = Argument)
    ).

wanted_goals(Domain, Fact, Wanted, Holds) :-
    hook_goal(Domain, wanted, Fact, Wanted),
    (   nonvar(Fact), declared(Domain, Fact, fluent, _)
    ->  Holds = Domain:Fact
    ;   Holds = call(Domain:Fact)       % safe: Fact is an answer of wanted/1
    ).

% Bind the object arguments first, unless the predicate is mode-independent. Numeric arguments are
% always outputs.
derived_goal(Domain, Relation, Types, Goal) :-
    Relation =.. [Name|Arguments],
    foldl(output_argument, Types, Arguments, Actual, NumberGoals, []),
    Call =.. [Name|Actual],
    type_tests(Domain, Arguments, Types, Tests),
    (   Domain:'$feature'(mode_independent(Relation))
    ->  append([[Domain:Call], Tests, NumberGoals], Goals)
    ;   NumberGoals == []
    ->  append(Tests, [(Domain:Call -> true)], Goals)
    ;   append([Tests, [Domain:Call], NumberGoals], Goals)
    ),
    conjunction(Goals, Goal).

output_argument(number, Value, Actual, [rrl_declarations:eval_number(Actual, Value)|Gs], Gs) :- !.
output_argument(_, Value, Value, Tail, Tail).

% Graph is graph(Domain, CacheScope, CacheKey, Start, End, Goal), where Goal enumerates the edges
% from Start to End. From and To are Edge's endpoints, and Guard binds its other arguments.
edge_graph(Domain, Edge, Graph, From, To, Guard) :-
    nonvar(Edge), Edge = avoiding(Name, Inner), atom(Name), compound(Inner), !,
    Property =.. [Name, End],
    declared_relation(Domain, Property, _, _),
    edge_graph(Domain, Inner, graph(_, InnerScope, Key, Start, End, Goal), From, To, Guard),
    relation_goal(Domain, Property, Test),
    ( is_static_goal(Domain, Property) -> Scope = InnerScope ; Scope = state ),
    Graph = graph(Domain, Scope, avoiding(Name, Key), Start, End, ( Goal, \+ Test )).
edge_graph(Domain, Edge, graph(Domain, Scope, Key, Start, End, Goal), From, To, Guard) :-
    nonvar(Edge),
    (   Edge = wanted(Fact)
    ->  Relation = wanted(Template), Key = wanted(Name, Selected)
    ;   Fact = Edge, Relation = Template, Key = edges(Name, Selected)
    ),
    nonvar(Fact),
    declared_relation(Domain, Fact, _, Types),
    endpoint_positions(Types, First, Second), !,
    Fact =.. [Name|Arguments],
    arg(First, Fact, From),
    arg(Second, Fact, To),
    functor(Fact, Name, Arity),
    functor(Template, Name, Arity),
    arg(First, Template, Start),
    arg(Second, Template, End),
    findall(N, ( nth1(N, Arguments, Argument), N \== First, N \== Second, Argument \== (*) ),
            Positions),
    maplist(selector_argument(Fact, Template, Types), Positions, Selected, SelectedTypes),
    type_tests(Domain, Selected, SelectedTypes, Tests),
    conjunction(Tests, Guard),
    relation_goal(Domain, Relation, Goal),
    ( is_static_goal(Domain, Relation) -> Scope = problem ; Scope = state ).

endpoint_positions([_, _], 1, 2) :- !.
endpoint_positions(Types, First, Second) :-
    nth1(First, Types, Type), Type \== number,
    nth1(Second, Types, Type), Second > First.

selector_argument(Fact, Template, Types, Position, Argument, Type) :-
    arg(Position, Fact, Argument),
    arg(Position, Template, Argument),
    nth1(Position, Types, Type).

graph_edge(graph(_, _, _, Start, End, Goal), From, To) :-
    copy_term(Start-End-Goal, From-To-Copy),
    call(Copy).

directed_edge(forward, Graph, From, To) :- graph_edge(Graph, From, To).
directed_edge(backward, Graph, To, From) :- graph_edge(Graph, From, To).

% Enumerate the distinct endpoints of Graph's edges, unless Object is bound.
graph_node(Graph, Object) :-
    Graph = graph(Domain, Scope, Key, _, _, _),
    (   nonvar(Object)
    ->  true
    ;   cached_trie(Domain, Scope, objects(Key), Trie,
                    ( setof(End, From^To^( graph_edge(Graph, From, To), member(End, [From, To]) ),
                            Ends),
                      trie_insert(Trie, all, Ends) )),
        trie_lookup(Trie, all, Objects),
        member(Object, Objects)
    ).

reachable(Graph, From, To) :-
    (   var(From), nonvar(To)
    ->  depth_first(backward, Graph, To, From)
    ;   nonvar(To)
    ->  once(depth_first(forward, Graph, From, To))
    ;   graph_node(Graph, From),
        depth_first(forward, Graph, From, To)
    ).

depth_first(Direction, Graph, Start, Reached) :-
    setup_call_cleanup(trie_new(Visited), depth_first(Direction, Graph, Visited, Start, Reached),
                       trie_destroy(Visited)).

depth_first(Direction, Graph, Visited, Start, Reached) :-
    directed_edge(Direction, Graph, Start, Next),
    trie_insert(Visited, Next),
    ( Reached = Next ; depth_first(Direction, Graph, Visited, Next, Reached) ).

% The trie maps To-From to a distance found by a backward search from To, and from(From, To) to one
% found by a forward search from From.
path_length(Graph, From, To, Steps) :-
    Graph = graph(Domain, Scope, Key, _, _, _),
    graph_node(Graph, To),
    graph_node(Graph, From),
    cached_trie(Domain, Scope, Key, Trie, true),
    (   trie_lookup(Trie, To-From, Cached)
    ->  true
    ;   \+ trie_lookup(Trie, To-To, _),
        (   trie_lookup(Trie, from(From, From), _)
        ->  trie_lookup(Trie, from(From, To), Cached)
        ;   is_endpoint(Graph, To),
            is_endpoint(Graph, From),
            search_distance(Graph, Trie, From, To, Cached)
        )
    ),
    Steps = Cached.

is_endpoint(Graph, Object) :-
    once(( graph_edge(Graph, Object, _) ; graph_edge(Graph, _, Object) )).

% Search backward, since many states share a target. After a second consecutive miss from one
% source, search forward, since a rule that ranks all targets would otherwise search from each. A
% trie above 4,000,000 distances is discarded, because all pairs of a large graph exceed memory.
search_distance(Graph, Trie, From, To, Steps) :-
    Graph = graph(Domain, Scope, _, Start, End, Goal),
    (   trie_property(Trie, value_count(Count)), Count > 4_000_000
    ->  retractall(Domain:'$cache'(Scope, _, Trie)),
        trie_destroy(Trie),
        path_length(Graph, From, To, Steps)
    ;   trie_lookup(Trie, last_source, From)
    ->  trie_insert(Trie, from(From, From), 0),
        breadth_first([From], 1, search(Start, Goal, End, from(From, End)), Trie),
        trie_lookup(Trie, from(From, To), Steps)
    ;   trie_update(Trie, last_source, From),
        trie_insert(Trie, To-To, 0),
        breadth_first([To], 1, search(End, Goal, Start, To-Start), Trie),
        trie_lookup(Trie, To-From, Steps)
    ).

% Goal enumerates each Neighbour of Node, whose distance is stored under Key.
breadth_first([], _, _, _) :- !.
breadth_first(Frontier, Steps, Search, Trie) :-
    Search = search(Node, Goal, Neighbour, Key),
    findall(Neighbour,
            ( member(Node, Frontier), call(Goal),
              \+ trie_lookup(Trie, Key, _), trie_insert(Trie, Key, Steps)
            ),
            Next),
    Steps1 is Steps + 1,
    breadth_first(Next, Steps1, Search, Trie).

%!  step_towards_goals(+Domain, +Edge, ?Target, ?Steps, -Next, -Distance, -NextEdge) is semidet.
%
%   Split step_towards/3 into the goals Distance and NextEdge, so that a rule can rank targets by
%   distance before it searches for the first edge.

step_towards_goals(Domain, Edge, Target, Steps, Next,
                   ( Guard, rrl_relations:path_length(Graph, From, Target, Steps), Steps > 0 ),
                   rrl_relations:next_edge(Graph, From, Next, Target, Steps)) :-
    edge_graph(Domain, Edge, Graph, From, Next, Guard).

next_edge(Graph, From, Next, Target, Steps) :-
    Remaining is Steps - 1,
    graph_edge(Graph, From, Next),
    path_length(Graph, Next, Target, Remaining).

is_unsettled(Graph, Object) :-
    Graph = graph(Domain, _, Key, _, _, _),
    cached_trie(Domain, state, unsettled(Key), Trie,
                ( violates_goal(Graph, Start), trie_insert(Trie, Start),
                  depth_first(backward, Graph, Trie, Start, _) )),
    (   nonvar(Object)
    ->  trie_lookup(Trie, Object, _)
    ;   setof(Node, trie_gen(Trie, Node), Objects),
        member(Object, Objects)
    ).

% Object is the first argument of an unmet goal fact, or has an edge to that fact's second argument.
% Constants are excluded as the second argument, because many objects can share one.
violates_goal(Graph, Object) :-
    Graph = graph(Domain, _, edges(Name, _), _, _, _),
    Domain:wanted(Fact),
    \+ Domain:Fact,
    compound(Fact),
    declared_relation(Domain, Fact, _, _),
    (   arg(1, Fact, Object)
    ;   functor(Fact, Name, 2),
        arg(2, Fact, Target),
        \+ Domain:constant(Target, _),
        graph_edge(Graph, Object, Target)
    ).
