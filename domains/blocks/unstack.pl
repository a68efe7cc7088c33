% Put every block on the floor.
:- include('_sure_moves').

goal :- forall(block(X), on(X, floor)).

problem(Size, Facts) :- random_blocks(Size, _, Facts).
