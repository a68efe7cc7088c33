% Build one tower of all the blocks, in any order.
:- include('_sure_moves').

goal :- \+ (on(X, floor), on(Y, floor), X \== Y).

problem(Size, Facts) :- random_blocks(Size, _, Facts).
