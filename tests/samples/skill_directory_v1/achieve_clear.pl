rrl_format(homomorphism, 1).
trained_on(domain('blocks/clear')).
trained_on(policies([task_1,task_2])).
trained_on(epsilon(0.1)).
trained_on(claimed(1.0)).
expects(action(move(block,place))).
expects(predicate(on(block,place))).
expects(predicate(above(block,block))).

option(achieve_clear(block)).

option_start(achieve_clear(G)) :- block(G), \+ option_end(achieve_clear(G)).
option_end(achieve_clear(G)) :- \+ ( state_map(achieve_clear(G), State), abstract_policy(achieve_clear(G), State, _) ).
option_policy(achieve_clear(G), Action) :-
    state_map(achieve_clear(G), State),
    abstract_policy(achieve_clear(G), State, Abstract),
    action_map(achieve_clear(G), Abstract, Action).

% h: s(Steps, Kind) is a state about Steps from the goal.
state_map(achieve_clear(G), State) :-
    (   is_goal(achieve_clear(G))
    ->  State = goal
    ;   claims(achieve_clear(G)), stage(achieve_clear(G), Stage)
    ->  State = Stage
    ).

abstract_policy(achieve_clear(G), s(_, _), approach).

% g: the action that approaches the goal is the one with the lowest rank.
action_map(achieve_clear(G), approach, Action) :-
    findall(Rank-Found, ranked(achieve_clear(G), Rank, Found), Ranked),
    min_member(_-Action, Ranked).

is_goal(achieve_clear(G)) :- \+ on(_, G).

claims(achieve_clear(G)).

ranked(achieve_clear(G), 1, move(A1, A2)) :- legal(move(A1, A2)), \+ on(A1, floor).

% Concepts: the attributes that the trees chose.
count_above_any_g(G, Value) :- aggregate_all(count, above(_, G), Count16), Value is Count16.

stage(achieve_clear(G), s(Steps, 0)) :- count_above_any_g(G, Base), Steps is Base + 0.

abstract_transition(s(1, 0), goal, 1.0).
abstract_transition(s(2, 0), s(1, 0), 1.0).
