:- module(rrl_rollout,
          [ run_policy/5,               % +Options, +Cursor0, -Cursor, -Transitions, -Status
            init_rollout/3,             % +Domain, +Seed, -Cursor
            take_action/5,              % +Domain, +Action, -Transition, +Seed0, -Seed
            episode_horizon/2,          % +Domain, -Steps
            default_limit/3,            % +Domain, +HasGoal, -Limit
            loop_guard_mode/2           % +Domain, -OnRevisit
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_declarations).
:- use_module(rrl_state).
:- use_module(rrl_dynamics).
:- set_prolog_flag(optimise, true).

/** <module> Rolling out a policy from the current state

The whole episode runs inside Prolog. States are identified by Zobrist hashing: the exclusive
or of their facts' 56-bit hashes, updated incrementally at each step.
*/

%!  episode_horizon(+Domain, -Steps) is det.
%
%   Steps is the domain's horizon/1 or, by default, 50 plus 20 for each object and wanted/1 fact.

episode_horizon(Domain, Steps) :-
    domain_parameter(Domain, horizon, Steps), !.
episode_horizon(Domain, Steps) :-
    findall(Object, ( declared(Domain, Test, type, _), Domain:Test, arg(1, Test, Object) ),
            Objects),
    call_with_context(Domain:wanted(_), findall(Fact, Domain:wanted(Fact), Items, Objects)),
    sort(Items, Distinct),
    length(Distinct, Count),
    Steps is 50 + 20 * Count.

%!  default_limit(+Domain, +HasGoal, -Limit) is det.
%
%   Limit is until_cycle(Horizon, MaxSteps) if HasGoal is true and Domain declares no horizon/1,
%   where Horizon is the default horizon. Otherwise it is the horizon.

default_limit(Domain, HasGoal, Limit) :-
    episode_horizon(Domain, Horizon),
    (   HasGoal == true, \+ domain_parameter(Domain, horizon, _)
    ->  MaxSteps is max(Horizon, 1_000_000),
        Limit = until_cycle(Horizon, MaxSteps)
    ;   Limit = Horizon
    ).

%!  loop_guard_mode(+Domain, -OnRevisit) is det.
%
%   OnRevisit is `avoid` in a deterministic domain with a goal, where a cycle is never useful, and
%   otherwise `allow`.

loop_guard_mode(Domain, OnRevisit) :-
    (   Domain:'$feature'(goal/0), \+ Domain:'$feature'(chance)
    ->  OnRevisit = avoid
    ;   OnRevisit = allow
    ).

%!  init_rollout(+Domain, +Seed, -Cursor) is det.
%
%   Cursor is cursor(StepCount, Seed, StateHash, InterventionCount) for a rollout that starts in the
%   current state. An intervention is a step at which the policy's first action is a revisit.

init_rollout(Domain, Seed, cursor(0, Seed, Hash, 0)) :-
    findall(Fact, current_fluent(Domain, Fact), Facts),
    fact_hash_table(Domain, Hashes),
    xor_fact_hashes(Facts, Hashes, 0, Hash).

%!  take_action(+Domain, +Action, -Transition, +Seed0, -Seed) is det.
%
%   Apply a sampled outcome of the legal Action to the current state.

take_action(Domain, Action, transition(Action, Reward, Removed, Added), Seed0, Seed) :-
    action_effect(Domain, Action, Changes),
    sample_outcome(Domain, Action, Changes, Seed0, Seed, Outcome),
    apply_outcome(Domain, Outcome, Reward, _),
    Outcome = outcome(Removed, Added, _).

%!  run_policy(+Options, +Cursor0, -Cursor, -Transitions, -Status) is det.
%
%   Options is rollout_options(Domain, Program, OnRevisit, Limit, Deadline). OnRevisit is `allow`,
%   `avoid` or `stop`, and applies to transitions into a visited state. Limit is a number of steps,
%   or until_cycle(Horizon, MaxSteps). Transitions is a list of transition(Action, Reward, Removed,
%   Added). Status is goal, failed, horizon, cycle, stuck (policy/1 has no answer), revisit, or
%   paused (at Deadline; resume from Cursor).

run_policy(rollout_options(Domain, Program, Mode, Limit, Deadline), Cursor0, Cursor,
           Transitions, Status) :-
    fact_hash_table(Domain, Hashes),
    cached_trie(Domain, episode, visits, Visits, true),
    episode_status(Domain, Status0),
    (   Mode == allow, Limit = until_cycle(_, _), \+ Domain:'$feature'(chance)
    ->  OnRevisit = stop
    ;   OnRevisit = Mode
    ),
    Rollout = rollout(Domain, Program, OnRevisit, Limit, Deadline, Hashes, Visits),
    rollout_loop(Status0, Rollout, Cursor0, Cursor, Transitions, Status1),
    ( Status1 == revisit, Mode == allow -> Status = cycle ; Status = Status1 ).

rollout_loop(running, Rollout, Cursor0, Cursor, Transitions, Status) :- !,
    Rollout = rollout(Domain, _, OnRevisit, Limit, Deadline, _, Visits),
    Cursor0 = cursor(Steps, _, Hash, _),
    (   (   integer(Limit)
        ->  Steps >= Limit, Reason = horizon
        ;   truncation_reason(Limit, Rollout, Cursor0, Reason)
        )
    ->  truncation_status(Domain, Reason, Status), Cursor = Cursor0, Transitions = []
    ;   OnRevisit == stop, trie_lookup(Visits, Hash, _)
    ->  Status = revisit, Cursor = Cursor0, Transitions = []
    ;   record_visit(OnRevisit, Visits, Hash),
        select_action(OnRevisit, Rollout, Cursor0, Cursor1, Action, Outcome)
    ->  apply_outcome(Domain, Outcome, Reward, Status1),
        Outcome = outcome(Removed, Added, _),
        Transitions = [transition(Action, Reward, Removed, Added)|Rest],
        (   Status1 == running, get_time(Time), Time > Deadline
        ->  Status = paused, Cursor = Cursor1, Rest = []
        ;   rollout_loop(Status1, Rollout, Cursor1, Cursor, Rest, Status)
        )
    ;   truncation_status(Domain, stuck, Status), Cursor = Cursor0, Transitions = []
    ).
rollout_loop(Status, _, Cursor, Cursor, [], Status).

truncation_status(Domain, Reason, Status) :-
    ( has_legal_action(Domain) -> Status = Reason ; Status = failed ).

% Under chance, search for an exit after Horizon steps and at each doubling of that number. The
% search tries at most as many outcomes as the episode has steps, which bounds its overhead.
truncation_reason(until_cycle(Horizon, MaxSteps), Rollout, Cursor, Reason) :-
    Cursor = cursor(Steps, _, Hash, Interventions),
    (   Steps >= MaxSteps
    ->  Reason = horizon
    ;   Interventions > Horizon
    ->  Reason = cycle
    ;   arg(3, Rollout, allow),
        Steps mod Horizon =:= 0, popcount(Steps // Horizon) =:= 1,
        is_trapped(Rollout, Hash, Steps)
    ->  Reason = cycle
    ).

% No state that the policy can reach ends the episode, as shown by at most Budget outcomes. An error
% in a state that the episode has not reached is a possible ending.
is_trapped(Rollout, Hash, Budget) :-
    arg(1, Rollout, Domain),
    findall(Fact, current_fluent(Domain, Fact), Fluents),
    setup_call_cleanup(trie_new(Seen),
                       \+ catch(may_exit(Rollout, Seen, budget(Budget), Hash), rrl_error(_), true),
                       ( trie_destroy(Seen), set_fluents(Domain, Fluents) )).

% Depth-first search from the current state, which is restored on failure.
may_exit(Rollout, Seen, Budget, Hash0) :-
    Rollout = rollout(Domain, Program, _, _, _, Hashes, _),
    trie_insert(Seen, Hash0),
    (   call_with_context(Program:policy(_), policy_effect(Domain, Program, Action, Changes))
    ->  enumerate_outcome(Domain, Action, Changes, _, Outcome),
        Outcome = outcome(Removed, Added, _),
        successor_hash(Outcome, Hashes, Hash0, Hash),
        arg(1, Budget, Remaining0),
        Remaining is Remaining0 - 1,
        nb_setarg(1, Budget, Remaining),
        (   Remaining < 0
        ->  true
        ;   trie_lookup(Seen, Hash, _)
        ->  fail
        ;   apply_outcome(Domain, Outcome, _, Status),
            ( Status \== running ; may_exit(Rollout, Seen, Budget, Hash) )
        ->  true
        ;   update_fluents(Domain, Added, Removed),
            fail
        ), !
    ;   true
    ).

record_visit(allow, _, _) :- !.
record_visit(_, Visits, Hash) :-
    visit_count(Visits, Hash, Count0),
    Count is Count0 + 1,
    trie_update(Visits, Hash, Count).

visit_count(Visits, Hash, Count) :-
    ( trie_lookup(Visits, Hash, Stored) -> Count = Stored ; Count = 0 ).

% Take the first action whose successor is unvisited, or else the one with the least visited.
select_action(avoid, Rollout, Cursor0, cursor(Steps, Seed, Hash, Interventions), Action,
              Outcome) :- !,
    Rollout = rollout(_, Program, _, _, _, _, Visits),
    Masked = masked(0),
    Cursor = cursor(Steps, Seed, Hash, Interventions0),
    (   call_with_context(Program:policy(_),
                          ( candidate_step(Rollout, Cursor0, Cursor, Action, Outcome),
                            ( trie_lookup(Visits, Hash, _) -> nb_setarg(1, Masked, 1), fail ; true )
                          ))
    ->  true
    ;   call_with_context(Program:policy(_),
                          aggregate_all(min(Count, choice(Next, Candidate, Result)),
                                        ( candidate_step(Rollout, Cursor0, Next, Candidate, Result),
                                          arg(3, Next, NextHash),
                                          visit_count(Visits, NextHash, Count)
                                        ),
                                        min(_, choice(Cursor, Action, Outcome))))
    ),
    arg(1, Masked, Increment),
    Interventions is Interventions0 + Increment.
select_action(_, Rollout, Cursor0, Cursor, Action, Outcome) :-
    arg(2, Rollout, Program),
    call_with_context(Program:policy(_), candidate_step(Rollout, Cursor0, Cursor, Action, Outcome)).

candidate_step(rollout(Domain, Program, _, _, _, Hashes, _),
               cursor(Steps0, Seed0, Hash0, Interventions),
               cursor(Steps, Seed, Hash, Interventions), Action, Outcome) :-
    policy_effect(Domain, Program, Action, Changes),
    sample_outcome(Domain, Action, Changes, Seed0, Seed, Outcome),
    successor_hash(Outcome, Hashes, Hash0, Hash),
    Steps is Steps0 + 1.

policy_effect(Domain, Program, Action, Changes) :-
    Program:policy(Action),
    (   ground(Action), is_legal(Domain, Action)
    ->  true
    ;   throw_error(none, 'the policy chose ~q, which is not legal here', [Action])
    ),
    action_effect(Domain, Action, Changes).

successor_hash(outcome(Removed, Added, _), Hashes, Hash0, Hash) :-
    xor_fact_hashes(Removed, Hashes, Hash0, Hash1),
    xor_fact_hashes(Added, Hashes, Hash1, Hash).

fact_hash_table(Domain, Hashes) :-
    cached_trie(Domain, episode, fact_hashes, Hashes, true).

xor_fact_hashes([], _, Hash, Hash).
xor_fact_hashes([Fact|Facts], Hashes, Hash0, Hash) :-
    (   trie_lookup(Hashes, Fact, FactHash)
    ->  true
    ;   variant_sha1(Fact, Digest),
        sub_atom(Digest, 0, 14, _, Digits),
        atom_concat('0x', Digits, Hexadecimal),
        atom_number(Hexadecimal, Unsigned),
        FactHash is Unsigned - 0x80000000000000,
        trie_insert(Hashes, Fact, FactHash)
    ),
    Hash1 is Hash0 xor FactHash,
    xor_fact_hashes(Facts, Hashes, Hash1, Hash).
