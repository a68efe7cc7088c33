:- module(rrl_joins,
          [ plan_rule/5                 % +Domain, :Resolve, +Head, +Body, -Goal
          ]).
:- use_module(rrl_analysis).
:- use_module(rrl_declarations).
:- use_module(rrl_relations).
:- use_module(rrl_state).

/** <module> Query planning: running a rule without enumerating every legal action

A rule `legal(Action), Tests` is joined with the action's precondition and reordered: tests as
soon as their inputs are bound, then the most selective relation, with independent components
solved separately. The plan depends only on the signatures, so a rule breaks ties in the same
order in every problem. Failed subgoals are cached, which limits backtracking under a poor plan.

A step is step(Goal, Kind, Inputs, Outputs): once the variables Inputs are bound, Goal binds
Outputs.
*/

:- meta_predicate plan_rule(+, 2, +, +, -).

%!  plan_rule(+Domain, :Resolve, +Head, +Body, -Goal) is semidet.
%
%   Goal has the same answers for Head as Body. call(Resolve, Source, Callable) resolves each goal.
%   Fails unless Body begins with legal/1 and is safe to reorder.

plan_rule(Domain, Resolve, Head, Body, Goal) :-
    nonvar(Body),
    (   Body = order_by(Order, Inner)
    ->  nonvar(Order), Order = [Spec], nonvar(Spec), sort_order(Spec, Key, Comparison), var(Key)
    ;   Inner = Body
    ),
    conjuncts(Inner, [First|Tests]),
    nonvar(First), First = legal(Action), nonvar(Action),
    term_variables(Head-Key, Exported),
    term_variables(Action, Bound),
    body_steps(Tests, Domain, Resolve, Exported, Bound, BodySteps),
    findall(rule(Exported, Key, Steps),
            ( precondition_steps(Domain, Action, Legal), append(Legal, BodySteps, Steps) ),
            Rules),
    (   var(Comparison)
    ->  maplist(unordered_branch(Domain, Exported), Rules, Branches),
        disjunction(Branches, Goal)
    ;   foldl(ranked_branch(Domain, Exported, Rank-Saved), Rules, Rankings, Completions, 0, _),
        disjunction(Rankings, Ranking),
        disjunction(Completions, Completion),
        Goal = ( findall(Rank-Saved, Ranking, Pairs),
                 sort(1, Comparison, Pairs, Sorted),
                 member(Rank-Saved, Sorted),
                 Completion
               )
    ).

sort_order(asc(Key), Key, @=<).
sort_order(desc(Key), Key, @>=).

disjunction([], fail).
disjunction([Goal|Goals], ( Goal ; Rest )) :-
    disjunction(Goals, Rest).

body_steps([], _, _, _, _, []).
body_steps([Test|Tests], Domain, Resolve, Exported, Bound, Steps) :-
    nonvar(Test),
    \+ contains_cut(Test),
    term_variables(Test, Variables),
    split_variables(Test, Bound, Exported-Tests, Inputs, Outputs),
    (   Test = step_towards(Edge, Target, Count)
    ->  step_towards_goals(Domain, Edge, Target, Count, Next, Distance, NextEdge),
        term_variables(Distance, DistanceVariables),
        include(has_variable(DistanceVariables), Variables, Endpoints),
        term_variables(Next, NextVariables),
        Steps = [step(Distance, distance(Count), [], Endpoints),
                 step(NextEdge, next_edge, Endpoints, NextVariables)|Rest]
    ;   call(Resolve, Test, Goal),
        (   relation_kind(Domain, Test, Kind)
        ->  Steps = [step(Goal, Kind, [], Variables)|Rest]
        ;   Outputs == []
        ->  Steps = [step(Goal, test, Inputs, [])|Rest]
        ;   Test = aggregate_all(_, _, Count), Outputs == [Count]
        ->  Steps = [step(Goal, count, Inputs, Outputs)|Rest]
        )
    ),
    append(Outputs, Bound, Bound1),
    body_steps(Tests, Domain, Resolve, Exported, Bound1, Rest).

relation_kind(Domain, Goal, Kind) :-
    (   declared_relation(Domain, Goal, Declared, Types)
    ->  (   Declared == derived, \+ Domain:'$feature'(mode_independent(Goal))
        ->  Goal =.. [_|Arguments],
            type_tests(Domain, Arguments, Types, Objects),
            Kind = computed(Objects)
        ;   Kind = Declared
        )
    ;   system_kind(Goal, Kind)
    ).

system_kind(wanted(_), static).
system_kind(goal_unmet(_), goal).
system_kind(goal_met(_), goal).
system_kind(option_takes(_, _), goal).
system_kind(chain_of(_), chain).
system_kind(steps_along(_, Count), distance(Count)).
system_kind(unsettled_along(_, _), derived).

% One solution for each clause of legal/1, or a single opaque step if it cannot be reordered.
precondition_steps(Domain, Action, Steps) :-
    \+ ( clause(Domain:legal(_), Body), contains_cut(Body) ),
    most_general(Action, General),
    forall(clause(Domain:legal(General), Body), classify_body(Domain, General, Body, _)), !,
    clause(Domain:legal(General), Body),
    classify_body(Domain, General, Body, Literals),
    General = Action,
    maplist(literal_step(Domain), Literals, Steps).
precondition_steps(Domain, Action, [step(Goal, first, [], Variables)]) :-
    relation_goal(Domain, legal(Action), Goal),
    term_variables(Action, Variables).

literal_step(Domain, relation(Goal), step(Domain:Goal, Kind, [], Variables)) :-
    term_variables(Goal, Variables),
    ( relation_kind(Domain, Goal, Declared) -> Kind = Declared ; Kind = derived ).
literal_step(Domain, test(Goal, Consumed, Produced), step(Domain:Goal, test, Inputs, Outputs)) :-
    term_variables(Consumed, Inputs),
    term_variables(Produced, Outputs).

unordered_branch(Domain, Exported, rule(Copy, _, Steps), ( Exported = Copy, Goal )) :-
    term_variables(Copy, Projected),
    plan_join(Steps, Domain, [], Projected, Goal).

% Sort by the key first, and only then bind the arguments that the key does not depend on.
ranked_branch(Domain, Exported, Rank-Saved, rule(Copy, Key, Steps),
              ( Exported = Copy, Ranking, Rank = Key, Saved = Index-Live ),
              ( Saved = Index-Live, Exported = Copy, Completion ), Index, NextIndex) :-
    NextIndex is Index + 1,
    term_variables(Copy, Projected),
    exclude(==(Key), Projected, Arguments),
    exclude(has_kind(next_edge), Steps, KeySteps),
    connected_variables(KeySteps, Arguments, [Key], KeyVariables),
    include(has_kind(fluent), Steps, Fluents),
    include(shares_variable(KeyVariables), Fluents, KeyFluents),
    term_variables(KeyVariables-KeyFluents, Early),
    exclude(has_variable(Early), Arguments, Late),
    partition(is_deferred(Late), Steps, After, Before),
    foldl(add_step_outputs, Before, [], Produced),
    term_variables(Copy-After, Used),
    include(has_variable(Produced), Used, Live),
    include(has_variable(Live), Arguments, RankedArguments),
    convlist(semijoin_step(Domain, Before, After), RankedArguments, Filters),
    append(Before, Filters, RankingSteps),
    plan_join(RankingSteps, Domain, [], Live, Ranking),
    plan_join(After, Domain, Live, Projected, Completion), !.
ranked_branch(Domain, Exported, Rank-Saved, rule(Copy, Key, Steps),
              ( Exported = Copy, Ranking, Rank = Key, Saved = Index-Copy ),
              ( Saved = Index-Exported ), Index, NextIndex) :-
    NextIndex is Index + 1,
    term_variables(Copy, Projected),
    plan_join(Steps, Domain, [], Projected, Ranking).

% A test that the deferred facts have an answer for Variable. Without it, a rule whose distance
% starts next to a deferred fluent, such as a position, would rank every pair of objects.
semijoin_step(Domain, Before, After, Variable, step(\+ \+ Goal, test, [Variable], [])) :-
    memberchk(step(_, distance(_), _, _), Before),
    \+ ( member(Step, Before), has_kind(fluent, Step), shares_variable([Variable], Step) ),
    include(has_kind(fluent), After, Fluents), Fluents \== [],
    include(has_kind(static), After, Statics),
    append(Fluents, Statics, Steps),
    plan_join(Steps, Domain, [Variable], [], Goal).

has_kind(Kind, step(_, Kind, _, _)).

is_deferred(Late, Step) :-
    ( has_kind(next_edge, Step) ; shares_variable(Late, Step) ), !.

add_step_outputs(step(_, _, _, Outputs), Bound0, Bound) :-
    append(Outputs, Bound0, Bound).

step_variables(step(_, _, Inputs, Outputs), Variables) :-
    append(Inputs, Outputs, Variables).

shares_variable(Variables, Step) :-
    step_variables(Step, StepVariables),
    member(Variable, StepVariables),
    has_variable(Variables, Variable), !.

% Variables are connected to Seeds through Steps, by paths that do not pass through Excluded.
connected_variables(Steps, Excluded, Seeds, Variables) :-
    exclude(has_variable(Excluded), Seeds, Open),
    partition(shares_variable(Open), Steps, Adjacent, Remaining),
    (   Adjacent == []
    ->  Variables = Seeds
    ;   maplist(step_variables, Adjacent, Lists),
        term_variables(Seeds-Lists, Seeds1),
        connected_variables(Remaining, Excluded, Seeds1, Variables)
    ).

% Goal is a greedy ordering of Steps that has every answer for the variables Projected.
plan_join([], _, _, _, true) :- !.
plan_join(Steps, Domain, Bound, Projected, Goal) :-
    map_list_to_pairs(step_cost(Bound), Steps, Costs),
    keysort(Costs, [Cost-Best|_]),
    Cost < 1.0e9,
    once(( select(Step, Steps, Others), Step == Best )),
    step_variables(Best, Variables),
    connected_variables(Others, Bound, Variables, Reached),
    exclude(has_variable(Bound), Reached, Open),
    partition(shares_variable(Open), Others, Connected, Disconnected),
    Best = step(First, _, _, Outputs),
    append(Outputs, Bound, Bound1),
    plan_join(Connected, Domain, Bound1, Projected, Joined),
    (   repeats_subgoal(Best, Bound, Connected)
    ->  cache_failures(Domain, Joined, Rest)
    ;   Rest = Joined
    ),
    plan_join(Disconnected, Domain, Bound, Projected, Independent),
    (   \+ ( member(Variable, Open), has_variable(Projected, Variable) )
    ->  Goal = ( \+ \+ ( First, Rest ), Independent )
    ;   Disconnected == []
    ->  Goal = ( First, Rest )
    ;   Goal = ( \+ \+ Independent, First, Rest, Independent )
    ).

% Different answers of Step can lead to the same subgoal for the steps Following.
repeats_subgoal(Step, Bound, Following) :-
    Following = [_, _, _|_],        % a shorter subgoal costs less than the cache lookup
    step_variables(Step, StepVariables),
    \+ maplist(has_variable(Bound), StepVariables),
    once(( member(Dead, StepVariables), include(shares_variable([Dead]), Following, Uses),
           Uses == [] )),
    term_variables(StepVariables-Bound, Bound1),
    once(( member(step(_, _, _, Outputs), Following), \+ maplist(has_variable(Bound1), Outputs) )).

% Guarded has Goal's answers, but fails immediately if the same call has failed in this state.
cache_failures(Domain, Goal, Guarded) :-
    flag(rrl_search, Id, Id + 1),
    term_variables(Goal, Variables),
    Key =.. [search, Id|Variables],
    Guarded = ( \+ rrl_joins:has_failed(Domain, Key),
                ( Goal *-> true ; rrl_joins:record_failure(Domain, Key), fail )
              ).

has_failed(Domain, Key) :-
    Domain:'$cache'(state, failures, Failures),
    trie_lookup(Failures, Key, _).

record_failure(Domain, Key) :-
    cached_trie(Domain, state, failures, Failures, true),
    trie_update(Failures, Key, true).

% Cost is a heuristic estimate of the step's answer count times its cost per answer.
step_cost(Bound, step(_, Kind, Inputs, Outputs), Cost) :-
    partition(has_variable(Bound), Outputs, BoundOutputs, FreeOutputs),
    length(FreeOutputs, FreeCount),
    (   \+ maplist(has_variable(Bound), Inputs)
    ->  Cost = 1.0e9
    ;   Kind == first
    ->  Cost = -1
    ;   ( Kind = computed(Needed) ; Kind = distance(Count), exclude(==(Count), Outputs, Needed) )
    ->  term_variables(Needed, Variables),
        exclude(has_variable(Bound), Variables, Missing),
        length(Missing, MissingCount),
        Cost is 3 * 60 ** MissingCount
    ;   cost_weights(Kind, Check, Extend, Scan),
        (   FreeCount =:= 0
        ->  Cost = Check
        ;   ( BoundOutputs \== [] ; Inputs \== [] )
        ->  Cost is Extend * FreeCount
        ;   Cost is Scan * FreeCount
        )
    ).

%            kind     all bound  some bound  none bound
cost_weights(test,    0.2,       0.2,        0.2).
cost_weights(fluent,  0.1,       2,          10).
cost_weights(goal,    0.3,       2,          12).
cost_weights(static,  0.1,       26,         40).
cost_weights(type,    0.4,       100,        100).
cost_weights(derived, 0.6,       30,         35).
cost_weights(next_edge, 0.7,     5,          5).
cost_weights(count,   3,         3,          3).
cost_weights(chain,   4,         11,         500).
