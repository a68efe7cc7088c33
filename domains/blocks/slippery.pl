% Put one given block on another, with a hand that drops a block on the floor one time in five.
:- include('_world').
:- include('_goal_on').

effect(move(X, Y), 0.8, [del(on(X, _)), add(on(X, Y))]).
effect(move(X, _), 0.2, [del(on(X, _)), add(on(X, floor))]).

problem(Size, Facts) :- one_goal_problem(Size, Facts).
