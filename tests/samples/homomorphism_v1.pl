rrl_format(homomorphism, 1).
trained_on(domain('grid/reach')).
trained_on(policies([training1_door1,training1_door2,training1_door3,training2_door1,training2_door2])).
trained_on(epsilon(0.1)).
trained_on(claimed(0.747)).
expects(action(forward)).
expects(action(turn_left)).
expects(action(turn_right)).
expects(predicate(at(number,number))).
expects(predicate(facing(number,number))).
expects(predicate(wall(number,number))).
expects(predicate(position(place,number,number))).
expects(predicate(reached(place))).
expects(predicate(in_room(room))).
expects(predicate(part_of(place,room))).

option(reach(place)).

option_start(reach(G)) :- place(G), \+ option_end(reach(G)).
option_end(reach(G)) :- \+ ( state_map(reach(G), State), abstract_policy(reach(G), State, _) ).
option_policy(reach(G), Action) :-
    state_map(reach(G), State),
    abstract_policy(reach(G), State, Abstract),
    action_map(reach(G), Abstract, Action).

% h: s(Steps, Kind) is a state about Steps from the goal.
state_map(reach(G), State) :-
    (   is_goal(reach(G))
    ->  State = goal
    ;   claims(reach(G)), stage(reach(G), Stage)
    ->  State = Stage
    ).

abstract_policy(reach(G), s(_, _), approach).

% g: the action that approaches the goal is the one with the lowest rank.
action_map(reach(G), approach, Action) :-
    findall(Rank-Found, ranked(reach(G), Rank, Found), Ranked),
    min_member(_-Action, Ranked).

is_goal(reach(G)) :- reached(G).

claims(reach(G)) :- part_of(G, Z1), in_room(Z1).

ranked(reach(G), 1, forward) :-
    legal(forward), \+ wall_at_plus_facing, facing_dot_at_to_position_g(G, V1), V1 > 1.
ranked(reach(G), 2, turn_left) :-
    legal(turn_left), facing_cross_at_to_position_g(G, V1), V1 =< 0,
    facing_dot_at_to_position_g(G, V2), V2 =< -1, at_to_position_g_1(G, V3), V3 > -8.
ranked(reach(G), 3, turn_right) :- legal(turn_right), facing_dot_at_to_position_g(G, V1), V1 =< -1.
ranked(reach(G), 4, forward) :-
    legal(forward), facing_dot_at_to_position_g(G, V1), V1 > 0, \+ wall_at_plus_facing,
    wall_position_g_plus_facing(G).
ranked(reach(G), 5, turn_left) :-
    legal(turn_left), facing_cross_at_to_position_g(G, V1), V1 =< -1,
    wall_position_g_plus_facing(G).
ranked(reach(G), 6, turn_right) :-
    legal(turn_right), facing_cross_at_to_position_g(G, V1), V1 > 0,
    wall_position_g_plus_facing(G).
ranked(reach(G), 7, turn_left) :-
    legal(turn_left), facing_cross_at_to_position_g(G, V1), V1 =< -1,
    facing_dot_at_to_position_g(G, V2), V2 > 0.
ranked(reach(G), 8, turn_right) :-
    legal(turn_right), facing_cross_at_to_position_g(G, V1), V1 > 0,
    facing_dot_at_to_position_g(G, V2), V2 > 0.
ranked(reach(G), 9, forward) :-
    legal(forward), facing_dot_at_to_position_g(G, V1), V1 =< 2,
    abs_facing_cross_at_to_position_g(G, V2), V2 =< 6.
ranked(reach(G), 10, turn_right) :- legal(turn_right), facing_2(V1), V1 =< -1.
ranked(reach(G), 11, forward) :- legal(forward), facing_dot_at_to_position_g(G, V1), V1 =< 2.
ranked(reach(G), 12, turn_left) :- legal(turn_left), at_to_position_g_1(G, V1), V1 =< 4.
ranked(reach(G), 13, turn_right) :- legal(turn_right).

% Concepts: the attributes that the trees chose.
wall_at_plus_facing :-
    at(At_1, At_2), facing(Facing_1, Facing_2),
    Z1 is At_1 + Facing_1, Z2 is At_2 + Facing_2, wall(Z1, Z2).
facing_dot_at_to_position_g(G, Value) :-
    facing(Facing_1, Facing_2), at(At_1, At_2), position(G, PositionG_1, PositionG_2),
    Value is Facing_1 * (PositionG_1 - At_1) + Facing_2 * (PositionG_2 - At_2).
facing_cross_at_to_position_g(G, Value) :-
    facing(Facing_1, Facing_2), at(At_1, At_2), position(G, PositionG_1, PositionG_2),
    Value is Facing_1 * (PositionG_2 - At_2) - Facing_2 * (PositionG_1 - At_1).
at_to_position_g_1(G, Value) :-
    at(At_1, At_2), position(G, PositionG_1, PositionG_2), Value is PositionG_1 - At_1.
wall_position_g_plus_facing(G) :-
    position(G, PositionG_1, PositionG_2), facing(Facing_1, Facing_2),
    Z1 is PositionG_1 + Facing_1, Z2 is PositionG_2 + Facing_2, wall(Z1, Z2).
abs_facing_cross_at_to_position_g(G, Value) :-
    facing(Facing_1, Facing_2), at(At_1, At_2), position(G, PositionG_1, PositionG_2),
    Value is abs(Facing_1 * (PositionG_2 - At_2) - Facing_2 * (PositionG_1 - At_1)).
facing_2(Value) :- facing(Facing_1, Facing_2), Value is Facing_2.
length_at_to_position_g(G, Value) :-
    at(At_1, At_2), position(G, PositionG_1, PositionG_2),
    Value is abs(PositionG_1 - At_1) + abs(PositionG_2 - At_2).

stage(reach(G), s(Steps, 0)) :-
    \+ wall_position_g_plus_facing(G), abs_facing_cross_at_to_position_g(G, V1), V1 =< 0,
    facing_dot_at_to_position_g(G, V2), V2 =< 0, length_at_to_position_g(G, Base),
    Steps is Base + 2.
stage(reach(G), s(Steps, 0)) :-
    \+ wall_position_g_plus_facing(G), abs_facing_cross_at_to_position_g(G, V1), V1 =< 0,
    facing_dot_at_to_position_g(G, V2), V2 > 0, length_at_to_position_g(G, Base),
    Steps is Base + 0.
stage(reach(G), s(Steps, 0)) :-
    \+ wall_position_g_plus_facing(G), abs_facing_cross_at_to_position_g(G, V1), V1 > 0, V1 =< 3,
    length_at_to_position_g(G, Base), Steps is Base + 2.
stage(reach(G), s(Steps, 0)) :-
    \+ wall_position_g_plus_facing(G), abs_facing_cross_at_to_position_g(G, V1), V1 > 3,
    facing_dot_at_to_position_g(G, V2), V2 =< -1, length_at_to_position_g(G, Base),
    Steps is Base + 2.
stage(reach(G), s(Steps, 0)) :-
    \+ wall_position_g_plus_facing(G), abs_facing_cross_at_to_position_g(G, V1), V1 > 3,
    facing_dot_at_to_position_g(G, V2), V2 > -1, V2 =< 0, facing_2(V3), V3 =< -1,
    length_at_to_position_g(G, Base), Steps is Base + 6.
stage(reach(G), s(Steps, 0)) :-
    \+ wall_position_g_plus_facing(G), abs_facing_cross_at_to_position_g(G, V1), V1 > 3,
    facing_dot_at_to_position_g(G, V2), V2 > -1, V2 =< 0, facing_2(V3), V3 > -1,
    length_at_to_position_g(G, Base), Steps is Base + 4.
stage(reach(G), s(Steps, 0)) :-
    \+ wall_position_g_plus_facing(G), abs_facing_cross_at_to_position_g(G, V1), V1 > 3,
    facing_dot_at_to_position_g(G, V2), V2 > 0, length_at_to_position_g(G, Base),
    Steps is Base + 2.
stage(reach(G), s(Steps, 0)) :-
    wall_position_g_plus_facing(G), facing_dot_at_to_position_g(G, V1), V1 =< -1,
    abs_facing_cross_at_to_position_g(G, V2), V2 =< 0, length_at_to_position_g(G, Base),
    Steps is Base + 5.
stage(reach(G), s(Steps, 0)) :-
    wall_position_g_plus_facing(G), facing_dot_at_to_position_g(G, V1), V1 =< -1,
    abs_facing_cross_at_to_position_g(G, V2), V2 > 0, length_at_to_position_g(G, Base),
    Steps is Base + 3.
stage(reach(G), s(Steps, 0)) :-
    wall_position_g_plus_facing(G), facing_dot_at_to_position_g(G, V1), V1 > -1,
    abs_facing_cross_at_to_position_g(G, V2), V2 =< 0, length_at_to_position_g(G, Base),
    Steps is Base + 5.
stage(reach(G), s(Steps, 0)) :-
    wall_position_g_plus_facing(G), facing_dot_at_to_position_g(G, V1), V1 > -1,
    abs_facing_cross_at_to_position_g(G, V2), V2 > 0, length_at_to_position_g(G, Base),
    Steps is Base + 1.

abstract_transition(s(1, 0), goal, 0.8).
abstract_transition(s(1, 0), s(2, 0), 0.2).
abstract_transition(s(2, 0), s(1, 0), 0.8).
abstract_transition(s(2, 0), s(3, 0), 0.133333333).
abstract_transition(s(2, 0), s(5, 0), 0.066666667).
abstract_transition(s(3, 0), s(2, 0), 0.816666667).
abstract_transition(s(3, 0), s(4, 0), 0.15).
abstract_transition(s(3, 0), s(6, 0), 0.033333333).
abstract_transition(s(4, 0), s(3, 0), 0.808695652).
abstract_transition(s(4, 0), s(4, 0), 0.017391304).
abstract_transition(s(4, 0), s(5, 0), 0.156521739).
abstract_transition(s(4, 0), s(7, 0), 0.017391304).
abstract_transition(s(5, 0), s(4, 0), 0.84266055).
abstract_transition(s(5, 0), s(5, 0), 0.029357798).
abstract_transition(s(5, 0), s(6, 0), 0.1).
abstract_transition(s(5, 0), s(8, 0), 0.027981651).
abstract_transition(s(6, 0), s(5, 0), 0.848944338).
abstract_transition(s(6, 0), s(6, 0), 0.026295585).
abstract_transition(s(6, 0), s(7, 0), 0.1).
abstract_transition(s(6, 0), s(9, 0), 0.024760077).
abstract_transition(s(7, 0), s(6, 0), 0.852347826).
abstract_transition(s(7, 0), s(7, 0), 0.024869565).
abstract_transition(s(7, 0), s(8, 0), 0.1).
abstract_transition(s(7, 0), s(10, 0), 0.022782609).
abstract_transition(s(8, 0), s(7, 0), 0.853716216).
abstract_transition(s(8, 0), s(8, 0), 0.026013514).
abstract_transition(s(8, 0), s(9, 0), 0.1).
abstract_transition(s(8, 0), s(11, 0), 0.02027027).
abstract_transition(s(9, 0), s(8, 0), 0.858426966).
abstract_transition(s(9, 0), s(9, 0), 0.02659176).
abstract_transition(s(9, 0), s(10, 0), 0.1).
abstract_transition(s(9, 0), s(12, 0), 0.014981273).
abstract_transition(s(10, 0), s(9, 0), 0.863453815).
abstract_transition(s(10, 0), s(10, 0), 0.036546185).
abstract_transition(s(10, 0), s(11, 0), 0.1).
abstract_transition(s(11, 0), unmapped, 0.008401639).
abstract_transition(s(11, 0), s(10, 0), 0.85942623).
abstract_transition(s(11, 0), s(11, 0), 0.023770492).
abstract_transition(s(11, 0), s(12, 0), 0.1).
abstract_transition(s(11, 0), s(14, 0), 0.008401639).
abstract_transition(s(12, 0), s(11, 0), 0.86442953).
abstract_transition(s(12, 0), s(12, 0), 0.03557047).
abstract_transition(s(12, 0), s(13, 0), 0.1).
abstract_transition(s(13, 0), s(12, 0), 0.862184874).
abstract_transition(s(13, 0), s(13, 0), 0.037815126).
abstract_transition(s(13, 0), s(14, 0), 0.1).
abstract_transition(s(14, 0), unmapped, 0.009219858).
abstract_transition(s(14, 0), s(13, 0), 0.861702128).
abstract_transition(s(14, 0), s(14, 0), 0.029078014).
abstract_transition(s(14, 0), s(15, 0), 0.1).
abstract_transition(s(15, 0), unmapped, 0.005263158).
abstract_transition(s(15, 0), s(14, 0), 0.865789474).
abstract_transition(s(15, 0), s(15, 0), 0.028947368).
abstract_transition(s(15, 0), s(16, 0), 0.1).
abstract_transition(s(16, 0), s(15, 0), 0.866666667).
abstract_transition(s(16, 0), s(16, 0), 0.033333333).
abstract_transition(s(16, 0), s(17, 0), 0.1).
abstract_transition(s(17, 0), s(16, 0), 0.875).
abstract_transition(s(17, 0), s(17, 0), 0.05).
abstract_transition(s(17, 0), s(18, 0), 0.075).
abstract_transition(s(18, 0), s(17, 0), 0.9).
abstract_transition(s(18, 0), s(18, 0), 0.1).
