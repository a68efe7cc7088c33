% Carry each item to a bin, one at a time. An item can be put down nowhere else.
:- include('_world').

fluent(holding(item)).
fluent(binned(item)).
action(pick_drop).

legal(pick_drop).

effect(pick_drop, [reward(-0.25)|Changes]) :-
    at(X, Y),
    (   holding(Item), position(Bin, X, Y), bin(Bin)
    ->  Changes = [del(holding(Item)), add(binned(Item)), reward(100)]
    ;   \+ holding(_), position(Item, X, Y), lying(Item)
    ->  Changes = [add(holding(Item))]
    ;   Changes = []
    ).

lying(Item) :- item(Item), \+ holding(Item), \+ binned(Item).

wanted(binned(Item)) :- item(Item).
goal_reward(0).

problem(Size, Facts) :-
    random_rooms(Size, Rooms),
    foldl(put_somewhere, [item(b), item(r), bin(bin1)], Rooms, Facts).

put_somewhere(Object, Facts, [Object, position(Place, X, Y)|Facts]) :-
    arg(1, Object, Place),
    random_cell(Facts, X, Y).

place_mark(Place, 'D') :- door(Place).
place_mark(Place, 'T') :- bin(Place).
place_mark(Place, Initial) :- lying(Place), sub_atom(Place, 0, 1, _, Initial).
