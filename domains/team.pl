% Agents of differing expertise take turns at one job each. One who is stuck may ask others.
% Talk is limited: only over a shared radio channel, twice a job, at a cost, and each agent
% answers once.

static(expert(agent, topic)).
static(dabbles(agent, topic)).
static(senior(agent)).
static(listens(agent, channel)).
static(job(agent, topic)).
fluent(turn(agent)).
fluent(waiting(agent)).
fluent(advised(agent)).
fluent(busy(agent)).               % has answered already
fluent(asked_once).
fluent(asked_twice).
action(ask(agent, agent)).
action(attempt(agent)).

legal(attempt(Me)) :- turn(Me).
legal(ask(Me, Other)) :-
    turn(Me), \+ asked_twice, job(Me, Topic), \+ knows(Me, Topic),
    listens(Me, Channel), listens(Other, Channel), Other \== Me.

knows(Agent, Topic) :- ( expert(Agent, Topic) ; advised(Agent) ), !.

effect(ask(Me, Other), [reward(-0.15), add(Count), add(busy(Other)), chance(P, [add(advised(Me))])]) :-
    ( asked_once -> Count = asked_twice ; Count = asked_once ),
    job(Me, Topic),
    helpfulness(Other, Topic, P).
effect(attempt(Me), [chance(P, [reward(1)]), del(turn(Me)), del(asked_once), del(asked_twice)|Next]) :-
    job(Me, Topic),
    skill(Me, Topic, P),
    (   setof(Agent, waiting(Agent), Waiting),
        ( member(Other, Waiting), Other @> Me ; Waiting = [Other|_] )
    ->  Next = [del(waiting(Other)), add(turn(Other))]
    ;   Next = []
    ).

helpfulness(Agent, _, 0) :- busy(Agent), !.
helpfulness(Agent, Topic, 0.95) :- expert(Agent, Topic), !.
helpfulness(Agent, Topic, 0.4) :- dabbles(Agent, Topic), !.
helpfulness(_, _, 0).

skill(Agent, Topic, 0.95) :- knows(Agent, Topic), !.
skill(Agent, Topic, 0.3) :- dabbles(Agent, Topic), !.
skill(_, _, 0.1).

goal :- \+ turn(_).
goal_reward(0).

% Size agents. Each is expert in one of three topics, and half of them dabble in another.
% Any of them may go first, so that each meets others who are busy.
problem(Size, [channel(red), channel(blue), topic(wiring), topic(plumbing), topic(roofing)|Facts]) :-
    random_between(1, Size, First),
    findall(Fact, ( between(1, Size, N), agent_fact(N, First, Fact) ), Facts).

agent_fact(N, First, Fact) :-
    atom_concat(a, N, Agent),
    Topics = [wiring, plumbing, roofing],
    random_permutation(Topics, [Strong, Weak|_]),
    random_member(Job, Topics),
    (   member(Fact, [agent(Agent), expert(Agent, Strong), job(Agent, Job)])
    ;   maybe(0.5), Fact = dabbles(Agent, Weak)
    ;   maybe(0.3), Fact = senior(Agent)
    ;   ( N =:= First -> Fact = turn(Agent) ; Fact = waiting(Agent) )
    ;   random_member(Channels, [[red], [blue], [red, blue]]),
        member(Channel, Channels),
        Fact = listens(Agent, Channel)
    ).
