% Rooms joined by doorways (Rajendran and Huber). X grows to the east, and Y to the south.
% A problem is usually a text map; the grid tasks add their goals to this file.

subtype(door, place).
subtype(item, place).
subtype(bin, place).

fluent(at(number, number)).
fluent(facing(number, number)).          % one step: facing(0, -1) is north
static(wall(number, number)).
static(floor(room, number, number)).    % a doorway belongs to the rooms on both sides
static(position(place, number, number)).
derived(reached(place)).
derived(in_room(room)).
derived(part_of(place, room)).
action(forward).
action(turn_left).
action(turn_right).

horizon(2000).

reached(Place) :- position(Place, X, Y), at(X, Y).
in_room(Room) :- at(X, Y), floor(Room, X, Y).
part_of(Place, Room) :- position(Place, X, Y), floor(Room, X, Y).

legal(forward).
legal(turn_left).
legal(turn_right).

% An action does what it should eight times in ten, and each of the other two once.
effect(Action, P, [reward(-0.25)|Changes]) :-
    member(Action, [forward, turn_left, turn_right]),
    member(Motion, [forward, turn_left, turn_right]),
    ( Motion == Action -> P = 0.8 ; P = 0.1 ),
    motion(Motion, Changes).

motion(forward, Changes) :-
    at(X, Y), facing(DX, DY),
    ToX is X + DX, ToY is Y + DY,
    ( wall(ToX, ToY) -> Changes = [] ; Changes = [del(at(X, Y)), add(at(ToX, ToY))] ).
motion(turn_left, [del(facing(DX, DY)), add(facing(DY, -DX))]) :- facing(DX, DY).
motion(turn_right, [del(facing(DX, DY)), add(facing(-DY, DX))]) :- facing(DX, DY).

% At least Size rooms in rows and columns, 3 to 8 cells a side, with a doorway between neighbours.
random_rooms(Size, Facts) :-
    Columns is max(2, ceiling(sqrt(Size))),
    Rows is ceiling(Size / Columns),
    random_lines(Columns, 0, Xs),
    random_lines(Rows, 0, Ys),
    findall(Fact, room_cell(Xs, Ys, Fact), Floor),
    findall(X-Y, doorway(Xs, Ys, X, Y), Doorways),
    findall(Fact, door_fact(Xs, Ys, Doorways, Fact), Doors),
    findall(wall(X, Y), ( line_cell(Xs, Ys, X, Y), \+ memberchk(X-Y, Doorways) ), Walls),
    random_cell(Floor, StartX, StartY),
    random_member(Facing, [facing(0, -1), facing(1, 0), facing(0, 1), facing(-1, 0)]),
    append([[at(StartX, StartY), Facing], Floor, Doors, Walls], Facts).

random_lines(0, Last, [Last]) :- !.
random_lines(Count, Line, [Line|Lines]) :-
    random_between(4, 9, Gap),
    Next is Line + Gap,
    Left is Count - 1,
    random_lines(Left, Next, Lines).

% The inside of the Nth gap between lines.
span(Lines, N, Low, High) :-
    nth1(N, Lines, Before), nth0(N, Lines, After), Low is Before + 1, High is After - 1.

room_span(Xs, Ys, Room, West-East, North-South) :-
    span(Ys, Row, North, South), span(Xs, Column, West, East),
    atomic_list_concat([room, Row, '_', Column], Room).

room_cell(Xs, Ys, Fact) :-
    room_span(Xs, Ys, Room, West-East, North-South),
    ( Fact = room(Room) ; between(West, East, X), between(North, South, Y), Fact = floor(Room, X, Y) ).

doorway(Xs, Ys, X, Y) :- gap_in_wall(Xs, Ys, X, Y) ; gap_in_wall(Ys, Xs, Y, X).

gap_in_wall([_|Lines], Across, Line, Along) :-
    nextto(Line, _, Lines), span(Across, _, Low, High), random_between(Low, High, Along).

door_fact(Xs, Ys, Doorways, Fact) :-
    nth1(N, Doorways, X-Y),
    atom_concat(door, N, Door),
    (   member(Fact, [door(Door), position(Door, X, Y)])
    ;   room_span(Xs, Ys, Room, West-East, North-South),
        X >= West - 1, X =< East + 1, Y >= North - 1, Y =< South + 1,
        Fact = floor(Room, X, Y)
    ).

line_cell(Xs, Ys, X, Y) :- member(X, Xs), last(Ys, Height), between(0, Height, Y).
line_cell(Xs, Ys, X, Y) :- member(Y, Ys), last(Xs, Width), between(0, Width, X).

random_cell(Facts, X, Y) :-
    findall(X0-Y0, ( member(floor(_, X0, Y0), Facts), \+ memberchk(position(_, X0, Y0), Facts) ), Cells),
    random_member(X-Y, Cells).

draw :-
    aggregate_all(r(min(X), max(X), min(Y), max(Y)), wall(X, Y), r(West, East, North, South)),
    forall(between(North, South, Row),
           ( forall(between(West, East, Column), ( once(mark(Column, Row, Mark)), write(Mark) )), nl )).

mark(X, Y, Mark) :-
    at(X, Y), facing(DX, DY), memberchk(DX/DY-Mark, [0/(-1)-(^), 1/0-(>), 0/1-v, -1/0-(<)]).
mark(X, Y, #) :- wall(X, Y).
mark(X, Y, Mark) :- position(Place, X, Y), place_mark(Place, Mark).
mark(_, _, '.').
