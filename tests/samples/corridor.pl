% A walk to the end of a corridor: the smallest useful domain.
fluent(at(cell)).
static(next(cell, cell)).
static(exit(cell)).
action(go(cell)).

legal(go(To)) :- at(From), ( next(From, To) ; next(To, From) ).
effect(go(To), [del(at(_)), add(at(To))]).
goal :- at(Cell), exit(Cell).

problem(Size, [at(1), exit(Size) | Facts]) :-
    findall(cell(N), between(1, Size, N), Cells),
    findall(next(N, M), ( between(2, Size, M), N is M - 1 ), Links),
    append(Cells, Links, Facts).
