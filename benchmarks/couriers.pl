% The right desk for a letter is four relations away from it: its addressee, their team, that
% team's floor, and the floor's desk. Leaving it at any other desk loses it.

fluent(waiting(letter)).
fluent(left_at(letter, desk)).
static(addressed_to(letter, person)).
static(works_in(person, team)).
static(sits_on(team, storey)).
static(served_by(storey, desk)).
action(leave(letter, desk)).

legal(leave(Letter, Desk)) :- waiting(Letter), desk(Desk).

effect(leave(Letter, Desk), [del(waiting(Letter)), add(left_at(Letter, Desk))]).

% These two are not declared, so the learner can't test them.
belongs(Letter, Desk) :-
    addressed_to(Letter, Person), works_in(Person, Team),
    sits_on(Team, Storey), served_by(Storey, Desk).
lost :- left_at(Letter, Desk), \+ belongs(Letter, Desk).

goal :- \+ waiting(_), \+ lost.
failed :- lost.

problem(Size, Facts) :- findall(Fact, (between(1, Size, N), fact(Size, N, Fact)), Facts).

fact(_, N, Fact) :-
    member(Type, [letter, person, team, storey, desk]),
    atom_concat(Type, N, Object),
    Fact =.. [Type, Object].
fact(_, N, waiting(Letter)) :- atom_concat(letter, N, Letter).
fact(Size, N, Fact) :-
    member(Link-From-To, [addressed_to-letter-person, works_in-person-team,
                          sits_on-team-storey, served_by-storey-desk]),
    random_between(1, Size, M),
    atom_concat(From, N, Source),
    atom_concat(To, M, Target),
    Fact =.. [Link, Source, Target].
