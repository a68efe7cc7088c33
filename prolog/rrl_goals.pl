:- module(rrl_goals,
          [ goal_part_goal/4            % +Domain, +Status, +Part, -Goal
          ]).
:- use_module(rrl_analysis).
:- use_module(rrl_condition).
:- use_module(rrl_declarations).
:- use_module(rrl_state).

/** <module> The literals of negative, disjunctive and quantified goals

A condition is one conjunct of the goal. An alternative is a set of ground literals that satisfies
it, and the nearest alternatives are those with the fewest false literals in the current state.

  | goal_unmet(nearest(F))  | F is false, and a nearest alternative has F |
  | goal_met(nearest(F))    | F is true, and a nearest alternative has F |
  | goal_unmet(not(F))      | F is true, and a nearest alternative has its negation |
  | goal_met(not(F))        | F is false, and a nearest alternative has its negation |
  | goal_unmet(any(F))      | F is false, and an alternative of an unmet condition has F |
  | goal_unmet(any(not(F))) | F is true, and an alternative of an unmet condition has its negation |

A condition compiles to a list of nodes, a conjunction:

  | static(Goal)                    | a test that no action can change |
  | literal(Literal, Goal, Types)   | Goal tests Literal, and Types enumerates its arguments |
  | or(Goal, Branches)              | a disjunction of node lists |
  | forall(Counterexample, Nodes)   | Nodes must hold for each answer of Counterexample |
*/

% The number of equally near alternatives that contribute their literals, for each condition.
max_alternatives(2000).

%!  goal_part_goal(+Domain, +Status, +Part, -Goal) is semidet.
%
%   Goal enumerates Part, the argument of goal_met/1 or goal_unmet/1, as Status is met or unmet.
%   Fails unless Part has one of the forms in the table above.

goal_part_goal(Domain, Status, Part, rrl_goals:goal_part(Domain, Kind, Status-Literal)) :-
    nonvar(Part),
    \+ declared_relation(Domain, Part, _, _),
    memberchk(Part-Kind-Literal, [not(F)-nearest-not(F), nearest(F)-nearest-F, any(F)-any-F]).

goal_part(Domain, Kind, Key) :-
    cached_trie(Domain, state, goal_parts(Kind), Trie,
                ( condition_nodes(Domain, Nodes), condition_part(Kind, Nodes, Part),
                  trie_insert(Trie, Part) )),
    (   ground(Key)
    ->  trie_lookup(Trie, Key, _)
    ;   findall(Key, trie_gen(Trie, Key), Keys),
        sort(Keys, Sorted),
        member(Key, Sorted)
    ).

condition_nodes(Domain, Nodes) :-
    cached_trie(Domain, problem, goal_nodes, Trie,
                ( goal_condition_tests(Domain, Tests),
                  compile_nodes(Tests, Domain, _, Compiled), trie_update(Trie, Tests, Compiled) )),
    trie_gen(Trie, _, Nodes).
condition_nodes(Domain, Nodes) :-
    Domain:wanted(Formula),
    ( formula_tests(Domain, Formula, Tests) -> true ; Tests = [holds(Formula)] ),
    compile_nodes(Tests, Domain, _, Nodes).

compile_nodes([], _, _, []).
compile_nodes([Test|Tests], Domain, Variables, [Node|Nodes]) :-
    compile_tests([Test], Domain, Variables, Goal),
    (   depends_on_state(Domain, Test)
    ->  once(compile_node(Test, Goal, Domain, Variables, Node))
    ;   Node = static(Goal)
    ),
    compile_nodes(Tests, Domain, Variables, Nodes).

depends_on_state(Domain, Test) :-
    sub_term(holds(Fact), Test),
    most_general(Fact, General),
    declared_relation(Domain, General, _, _),
    \+ is_static_goal(Domain, General), !.

compile_node(holds(_), (Domain:Fact, true), Domain, _, literal(Fact, Domain:Fact, Types)) :-
    declared_relation(Domain, Fact, _, TypeNames),
    Fact =.. [_|Arguments],
    type_tests(Domain, Arguments, TypeNames, Tests),
    conjunction(Tests, Types).
compile_node(or(Alternatives), Goal, Domain, Variables, or(Goal, Branches)) :-
    maplist(compile_branch(Domain, Variables), Alternatives, Branches).
compile_node(not(Tests), (\+ Violation, true), Domain, Variables, forall(Violation, Nodes)) :-
    (   Tests = [holds(_)]
    ->  Violation = (Domain:Fact, true),
        Nodes = [literal(not(Fact), \+ Domain:Fact, true)]
    ;   include(depends_on_state(Domain), Tests, Changeable),
        maplist(negate_test, Changeable, Alternatives),
        compile_nodes([or(Alternatives)], Domain, Variables, Nodes)
    ).

compile_branch(Domain, Variables, Tests, Nodes) :-
    compile_nodes(Tests, Domain, Variables, Nodes).

negate_test(holds(Fact), [not([holds(Fact)])]).
negate_test(not(Tests), Tests).
negate_test(or(Alternatives), Tests) :-
    findall(not(Alternative), member(Alternative, Alternatives), Tests).

condition_part(nearest, Nodes, Part) :-
    nearest_parts(Nodes, _, Parts),
    member(Part, Parts).
condition_part(any, Nodes, unmet-Literal) :-
    \+ maplist(node_holds, Nodes),
    unmet_literal(Nodes, Literal).

node_holds(static(Goal)) :- call(Goal).
node_holds(literal(_, Goal, _)) :- call(Goal).
node_holds(or(Goal, _)) :- call(Goal).
node_holds(forall(Counterexample, _)) :- \+ Counterexample.

% Parts has a Status-Literal pair for each literal of the alternatives with the least Cost, which is
% the number of false literals. The first search finds that cost, by branch and bound.
nearest_parts(Nodes, Cost, Parts) :-
    Bound = bound(inf),
    forall(search_alternative(Nodes, Bound, 0, Found, _),
           ( Lower is Found - 1, nb_setarg(1, Bound, Lower) )),
    Bound = bound(Last), Last \== inf,
    Cost is Last + 1,
    max_alternatives(Limit),
    findall(Part, ( limit(Limit, search_alternative(Nodes, bound(Cost), 0, _, Alternative)),
                    member(Part, Alternative) ), Unsorted),
    sort(Unsorted, Parts).

search_alternative(Nodes, Bound, Cost0, Cost, Parts) :-
    is_within(Bound, Cost0),
    (   Nodes = [Node|Rest]
    ->  search_node(Node, Bound, Cost0, NodeCost, NodeParts),
        Cost1 is Cost0 + NodeCost,
        search_alternative(Rest, Bound, Cost1, Cost, RestParts),
        append(NodeParts, RestParts, Parts)
    ;   Cost = Cost0, Parts = []
    ).

is_within(bound(Max), Cost) :- Cost =< Max.

search_node(static(Goal), _, _, 0, []) :-
    call(Goal).
search_node(literal(Literal, Goal, _), _, _, 0, [met-Literal]) :-
    sorted_answer(Goal).
search_node(literal(Literal, Goal, Types), Bound, Cost, 1, [unmet-Literal]) :-
    is_within(Bound, Cost + 1),
    call(Types),
    ground(Literal),
    \+ Goal.
search_node(or(_, Branches), _, _, Cost, Parts) :-
    findall(BranchCost-BranchParts,
            ( member(Nodes, Branches), nearest_parts(Nodes, BranchCost, BranchParts) ), Pairs),
    keysort(Pairs, [Cost-_|_]),
    findall(Part, ( member(Cost-Nearest, Pairs), member(Part, Nearest) ), Parts).
search_node(forall(Counterexample, Nodes), _, _, Cost, Parts) :-
    (   Nodes = [literal(Literal, _, _)], ground(Literal)
    ->  ( Counterexample -> Cost = 1, Parts = [unmet-Literal] ; Cost = 0, Parts = [met-Literal] )
    ;   findall(Nodes, Counterexample, Instances),
        maplist(nearest_parts, Instances, Costs, PartLists),
        sum_list(Costs, Cost),
        append(PartLists, Parts)
    ).

% The order of the facts depends on the update history, and max_alternatives/1 must not expose it.
sorted_answer(Goal) :-
    findall(Goal, Goal, Answers),
    sort(Answers, Sorted),
    member(Goal, Sorted).

% Literal is false and occurs in an alternative of Nodes. The alternatives aren't enumerated: their
% number is exponential in the number of variables.
unmet_literal(Nodes, Literal) :-
    append(Before, [Node|After], Nodes),
    (   Node = literal(Literal, Goal, Types)
    ->  call(Types), ground(Literal), \+ Goal,
        once(maplist(is_satisfiable, Nodes))
    ;   Node \= static(_),
        distinct(Node, ( maplist(is_satisfiable, Before), \+ \+ maplist(is_satisfiable, After) )),
        \+ node_holds(Node),
        (   Node = or(_, Branches), member(Inner, Branches)
        ;   Node = forall(Counterexample, Inner), call(Counterexample)
        ),
        unmet_literal(Inner, Literal)
    ).

is_satisfiable(static(Goal)) :- call(Goal).
is_satisfiable(literal(_, _, Types)) :- call(Types).
is_satisfiable(or(_, Branches)) :-
    \+ \+ ( member(Nodes, Branches), maplist(is_satisfiable, Nodes) ).
is_satisfiable(forall(_, _)).
