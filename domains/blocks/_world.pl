% Blocks on a floor that has room for all. The blocks tasks add their goals to this file.

constant(floor, place).
constant(red, hue).
constant(green, hue).
constant(blue, hue).
subtype(block, place).

fluent(on(block, place)).
static(size(block, number)).
static(colour(block, hue)).
derived(clear(block)).
derived(above(block, block)).
derived(height(block, number)).
action(move(block, place)).

clear(X) :- block(X), \+ on(_, X).

above(X, Y) :- on(X, Y), block(Y).
above(X, Y) :- on(X, Z), above(Z, Y).

height(X, 1) :- on(X, floor).
height(X, H) :- on(X, Y), height(Y, Below), H is Below + 1.

legal(move(X, floor)) :- clear(X), \+ on(X, floor).
legal(move(X, Y)) :- clear(X), clear(Y), X \== Y.

% Size blocks, each with a size and a colour, in random towers.
random_blocks(Size, Blocks, Facts) :-
    findall(Block, (between(1, Size, N), atom_concat(b, N, Block)), Blocks),
    findall(Fact, (member(Block, Blocks), random_look(Block, Fact)), Facts, Towers),
    random_towers(Blocks, Towers).

random_look(Block, block(Block)).
random_look(Block, size(Block, Size)) :- random_between(1, 3, Size).
random_look(Block, colour(Block, Hue)) :- random_member(Hue, [red, green, blue]).

% Cut a random order into towers: about the square root of their number, as in a uniform draw.
random_towers(Blocks, Facts) :-
    length(Blocks, Count),
    Cut is 1 / (1 + sqrt(Count)),
    random_permutation(Blocks, Order),
    pile(Order, floor, Cut, Facts).

pile([], _, _, []).
pile([Block|Blocks], Place, Cut, [on(Block, Place)|Facts]) :-
    ( maybe(Cut) -> Next = floor ; Next = Block ),
    pile(Blocks, Next, Cut, Facts).

draw :-
    forall(on(Base, floor), (write('floor'), draw_tower(Base), nl)).

draw_tower(Block) :-
    format(' | ~w', [Block]),
    forall(on(Next, Block), draw_tower(Next)).
