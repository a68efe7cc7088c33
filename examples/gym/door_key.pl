% The signatures of MiniGrid's DoorKey. The environment supplies the dynamics.

static(way(cell, cell)).           % neighbours, neither of them a wall
static(exit(cell)).
fluent(at(cell)).
fluent(ahead(cell)).
fluent(on_left(cell)).
fluent(on_right(cell)).
fluent(key(cell)).
fluent(shut(cell)).                % a door, locked or merely closed
fluent(carrying).

% Each action names its target cell: the cell ahead, or the cell that it turns to.
% MiniGrid's drop and done, which it lists as unused in this task, are left out.
action(forward(cell)).
action(left(cell)).
action(right(cell)).
action(pickup(cell)).
action(toggle(cell)).

legal(forward(Cell)) :- ahead(Cell).
legal(left(Cell)) :- on_left(Cell).
legal(right(Cell)) :- on_right(Cell).
legal(pickup(Cell)) :- ahead(Cell).
legal(toggle(Cell)) :- ahead(Cell).
