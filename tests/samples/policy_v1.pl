% Written for the tests, in the layout of a learned policy.
rrl_format(policy, 1).
trained_on(domain('blocks/on')).
trained_on(seed(0)).
expects(action(move(block,place))).
expects(predicate(on(block,place))).
expects(predicate(goal_on(block,place))).
expects(predicate(above(block,block))).

% The legal actions, best first: in the order of the rules that choose them.
policy(Action) :-
    distinct(Action, choice(Action)).

choice(move(Block, Place)) :-
    legal(move(Block, Place)),
    goal_on(Block, Place).
choice(move(Block, floor)) :-
    legal(move(Block, floor)),
    in_the_way(Block).
choice(Action) :-
    legal(Action).

in_the_way(Block) :-
    goal_on(Upper, Lower),
    ( above(Block, Upper) ; above(Block, Lower) ).

q(move(Block, Place), Value) :-
    legal(move(Block, Place)),
    (   goal_on(Block, Place)
    ->  Value = 1.0
    ;   Value = 0.97
    ).
