% Put any number of blocks in given places.
:- include('_sure_moves').
:- include('_goal_on').

% Half the problems place every block; the others leave about a third of them free.
problem(Size, Facts) :-
    random_blocks(Size, Blocks, Start),
    random_towers(Blocks, Target),
    random_member(Share, [1.0, 0.67]),
    findall(goal_on(X, Y), (member(on(X, Y), Target), maybe(Share)), Facts, Start).
