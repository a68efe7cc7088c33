% Three types of task about one block: clear it, put it on the floor, or cover it.
:- include('_sure_moves').

static(goal_clear(block)).
static(goal_floor(block)).
static(goal_covered(block)).
derived(covered(block)).

covered(X) :- block(X), \+ clear(X).

wanted(clear(X)) :- goal_clear(X).
wanted(on(X, floor)) :- goal_floor(X).
wanted(covered(X)) :- goal_covered(X).

problem(Size, [Goal|Facts]) :-
    random_blocks(Size, Blocks, Facts),
    random_member(X, Blocks),
    random_member(Goal, [goal_clear(X), goal_floor(X), goal_covered(X)]).
