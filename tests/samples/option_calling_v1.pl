rrl_format(option, 1).
trained_on(domain('blocks/on')).
trained_on(episodes(300)).
trained_on(states(697)).
trained_on(seed(0)).
expects(action(move(block,place))).
expects(predicate(on(block,place))).
expects(predicate(above(block,block))).

option(achieve_on(block,place)).

% It is offered for the wanted facts of its kind or, in a task that wants none, for any.
option_start(achieve_on(G1, G2)) :-
    ( \+ wanted(on(_, _)) -> true ; wanted(on(G1, G2)) ), block(G1), place(G2), G1 \== G2, \+ on(G1, G2).
option_end(achieve_on(G1, G2)) :- on(G1, G2).
option_policy(achieve_on(G1, G2), Choice) :-
    order_by([desc(Chance)], ( candidate(achieve_on(G1, G2), Choice), once(chance(achieve_on(G1, G2), Choice, Chance)) )).

candidate(achieve_on(G1, G2), achieve_clear(G1)) :- block(G1).
candidate(achieve_on(G1, G2), achieve_clear(G2)) :- block(G2).
candidate(achieve_on(G1, G2), Action) :- legal(Action).

chance(achieve_on(_, Place), achieve_clear(Block1), 0.577) :-
    on(Block2, Place),
    \+ above(Block2, Block1),
    !.
chance(achieve_on(Block1, _), achieve_clear(Block2), 0.911) :-
    on(Block3, Block1),
    \+ above(Block3, Block2),
    !.
chance(achieve_on(_, _), achieve_clear(_), 1.0).

chance(achieve_on(Block, Place), move(Block, Place), 1.0) :- !.
chance(achieve_on(_, Place), move(_, Place), 0.0) :- !.
chance(achieve_on(_, _), move(_, _), 0.0).
