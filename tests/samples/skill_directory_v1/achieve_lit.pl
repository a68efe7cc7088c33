rrl_format(homomorphism, 1).
trained_on(domain(domain)).
trained_on(policies([p1,p2])).
trained_on(epsilon(0.1)).
trained_on(claimed(1.0)).
expects(action(turn_on(lamp))).
expects(predicate(lit(lamp))).

option(achieve_lit(lamp)).

option_start(achieve_lit(G)) :- lamp(G), \+ option_end(achieve_lit(G)).
option_end(achieve_lit(G)) :- \+ ( state_map(achieve_lit(G), State), abstract_policy(achieve_lit(G), State, _) ).
option_policy(achieve_lit(G), Action) :-
    state_map(achieve_lit(G), State),
    abstract_policy(achieve_lit(G), State, Abstract),
    action_map(achieve_lit(G), Abstract, Action).

% h: s(Steps, Kind) is a state about Steps from the goal.
state_map(achieve_lit(G), State) :-
    (   is_goal(achieve_lit(G))
    ->  State = goal
    ;   claims(achieve_lit(G)), stage(achieve_lit(G), Stage)
    ->  State = Stage
    ).

abstract_policy(achieve_lit(G), s(_, _), approach).

% g: the action that approaches the goal is the one with the lowest rank.
action_map(achieve_lit(G), approach, Action) :-
    findall(Rank-Found, ranked(achieve_lit(G), Rank, Found), Ranked),
    min_member(_-Action, Ranked).

is_goal(achieve_lit(G)) :- lit(G).

claims(achieve_lit(G)).

ranked(achieve_lit(G), 1, turn_on(A1)) :- legal(turn_on(A1)), A1 == G.

stage(achieve_lit(G), s(1, 0)).

abstract_transition(s(1, 0), goal, 1.0).
