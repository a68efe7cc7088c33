% Leave nothing on one given block.
:- include('_sure_moves').

static(goal_clear(block)).

wanted(clear(X)) :- goal_clear(X).

problem(Size, [goal_clear(X)|Facts]) :-
    random_blocks(Size, Blocks, Facts),
    random_member(X, Blocks).
