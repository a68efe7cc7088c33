% Machines on a network fail independently, and more often beside failed ones. One can be
% rebooted at each step. There is no goal: each step pays 1 for every running machine.

fluent(up(machine)).
static(link(machine, machine)).
action(reboot(machine)).
action(wait).

discount(0.9).
horizon(60).

legal(wait).
legal(reboot(Machine)) :- machine(Machine).

effect(wait, [reward(Running)|Failures]) :-
    running(Running),
    findall(Failure, failure(_, Failure), Failures).
effect(reboot(Machine), [reward(Running - 0.5), add(up(Machine))|Failures]) :-
    running(Running),
    findall(Failure, (failure(Other, Failure), Other \== Machine), Failures).

running(Count) :- aggregate_all(count, up(_), Count).

% A larger network is built of steadier machines, so that one operator can keep up.
failure(Machine, chance(P, [del(up(Machine))])) :-
    aggregate_all(count, machine(_), Machines),
    up(Machine),
    aggregate_all(count, (link(Machine, Other), \+ up(Other)), Down),
    P is min(1, (0.4 + 0.8 * Down) / Machines).

% A random tree of Size machines, about one in five of them down.
problem(Size, Facts) :-
    findall(Fact, (between(1, Size, N), machine_fact(N, Fact)), Facts).

machine_fact(N, machine(Machine)) :- name_of(N, Machine).
machine_fact(N, up(Machine)) :- maybe(0.8), name_of(N, Machine).
machine_fact(N, Fact) :-
    Earlier is N - 1,
    random_between(1, Earlier, Parent),
    name_of(N, A),
    name_of(Parent, B),
    member(Fact, [link(A, B), link(B, A)]).

name_of(N, Machine) :- atom_concat(m, N, Machine).

draw :-
    forall(machine(Machine),
           ( ( up(Machine) -> Status = up ; Status = 'DOWN' ),
             findall(Other, link(Machine, Other), Others),
             format('~w ~w, linked to ~w~n', [Machine, Status, Others])
           )).
