static(goal_on(block, place)).

wanted(on(X, Y)) :- goal_on(X, Y).

% One random block is to go on another.
one_goal_problem(Size, [goal_on(X, Y)|Facts]) :-
    random_blocks(Size, Blocks, Facts),
    random_permutation(Blocks, [X, Y|_]).
