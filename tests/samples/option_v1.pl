rrl_format(option, 1).
trained_on(domain('blocks/clear')).
trained_on(episodes(300)).
trained_on(states(472)).
trained_on(seed(0)).
expects(action(move(block,place))).
expects(predicate(clear(block))).
expects(predicate(above(block,block))).

option(achieve_clear(block)).

% It is offered for the wanted facts of its kind or, in a task that wants none, for any.
option_start(achieve_clear(G)) :-
    ( \+ wanted(clear(_)) -> true ; wanted(clear(G)) ), block(G), \+ clear(G).
option_end(achieve_clear(G)) :- clear(G).
option_policy(achieve_clear(G), Choice) :-
    order_by([desc(Chance)], ( candidate(achieve_clear(G), Choice), once(chance(achieve_clear(G), Choice, Chance)) )).

candidate(achieve_clear(G), Action) :- legal(Action).

chance(achieve_clear(Block1), move(Block2, floor), 1.0) :- above(Block2, Block1), !.
chance(achieve_clear(_), move(_, floor), 0.0) :- !.
chance(achieve_clear(_), move(_, _), 0.0).
