% Walk to a given doorway.
:- include('_world').

static(target(place)).

wanted(reached(Place)) :- target(Place).
goal_reward(100).

problem(Size, [target(Door)|Facts]) :-
    random_rooms(Size, Facts),
    findall(Found, member(door(Found), Facts), Doors),
    random_member(Door, Doors).

place_mark(Place, 'G') :- target(Place).
place_mark(Place, 'D') :- door(Place).
