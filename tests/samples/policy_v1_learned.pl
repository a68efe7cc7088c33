rrl_format(policy, 1).
trained_on(domain('blocks/on')).
trained_on(learner(relational)).
trained_on(seed(0)).
trained_on(sizes([3,4,5,6,7])).
expects(action(move(block,place))).
expects(predicate(on(block,place))).
expects(predicate(goal_on(block,place))).
expects(predicate(above(block,block))).

% The legal actions, best first: in the order of the rules that choose them.
policy(Action) :-
    distinct(Action, choice(Action)).

choice(move(Block, floor)) :-
    legal(move(Block, floor)),
    unsettled_along(on, Block),
    \+ goal_unmet(on(Block, _)).
choice(move(Block, Place)) :-
    legal(move(Block, Place)),
    goal_unmet(on(Block, Place)).
choice(move(Block, Place)) :-
    legal(move(Block, Place)),
    goal_unmet(on(Block, _)).
% For states unlike those of training, where no rule above applies.
choice(Action) :-
    legal(Action).

q(Action, Value) :- legal(Action), estimate(Action, Found), Value = Found.

estimate(move(Block, _), 0.9566) :-
    aggregate_all(count, distinct(unsettled_along(on, _)), Count1),
    Count1 >= 3,
    unsettled_along(on, Block),
    aggregate_all(count, distinct(above(Block, _)), Count2),
    Count2 >= 4,
    !.
estimate(move(Block, _), 0.9744) :-
    aggregate_all(count, distinct(unsettled_along(on, _)), Count),
    Count >= 3,
    unsettled_along(on, Block),
    !.
estimate(move(_, _), 0.9571) :-
    aggregate_all(count, distinct(unsettled_along(on, _)), Count),
    Count >= 3,
    !.
estimate(move(_, Place), 0.9715) :-
    unsettled_along(on, Place),
    aggregate_all(count, distinct(unsettled_along(on, _)), Count),
    Count >= 2,
    !.
estimate(move(_, Place), 0.9801) :- unsettled_along(on, Place), !.
estimate(move(Block, Place), 1.0) :- goal_on(Block, Place), !.
estimate(move(_, Place), 0.9791) :- goal_on(_, Place), !.
estimate(move(_, _), 0.9872).
