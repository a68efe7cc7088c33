% Put one given block directly on another.
:- include('_sure_moves').
:- include('_goal_on').

problem(Size, Facts) :- one_goal_problem(Size, Facts).
