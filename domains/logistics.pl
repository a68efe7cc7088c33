% Trucks carry boxes between cities. Every box is to reach its destination.

fluent(truck_at(truck, city)).
fluent(box_at(box, city)).
fluent(carries(truck, box)).
static(destination(box, city)).
action(load(box, truck)).
action(unload(box, truck)).
action(drive(truck, city)).

legal(load(Box, Truck)) :- truck_at(Truck, City), box_at(Box, City).
legal(unload(Box, Truck)) :- carries(Truck, Box).
legal(drive(Truck, To)) :- truck_at(Truck, From), city(To), To \== From.

effect(load(Box, Truck), [del(box_at(Box, _)), add(carries(Truck, Box))]).
effect(unload(Box, Truck), [del(carries(Truck, Box)), add(box_at(Box, City))]) :-
    truck_at(Truck, City).
% One drive in ten is called off.
effect(drive(Truck, To), [chance(0.9, [del(truck_at(Truck, _)), add(truck_at(Truck, To))])]).

wanted(box_at(Box, City)) :- destination(Box, City).

% Size boxes; the cities and trucks grow more slowly.
problem(Size, Facts) :-
    Cities is 2 + Size // 2,
    Trucks is 1 + Size // 5,
    findall(Fact, random_fact(Size, Cities, Trucks, Fact), Facts).

random_fact(_, Cities, _, city(City)) :-
    numbered(city, Cities, City).
random_fact(_, Cities, Trucks, Fact) :-
    numbered(truck, Trucks, Truck),
    random_city(Cities, City),
    member(Fact, [truck(Truck), truck_at(Truck, City)]).
random_fact(Boxes, Cities, _, Fact) :-
    numbered(box, Boxes, Box),
    random_city(Cities, From),
    random_city(Cities, To),
    member(Fact, [box(Box), box_at(Box, From), destination(Box, To)]).

numbered(Prefix, Count, Name) :- between(1, Count, N), atom_concat(Prefix, N, Name).

random_city(Count, City) :- random_between(1, Count, N), atom_concat(city, N, City).

draw :-
    forall(city(City),
           ( findall(Box, box_at(Box, City), Boxes),
             findall(Truck-Load, (truck_at(Truck, City), findall(B, carries(Truck, B), Load)), Trucks),
             format('~w: boxes ~w, trucks ~w~n', [City, Boxes, Trucks])
           )).
