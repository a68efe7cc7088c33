:- module(rrl,
          [ load_domain/1,              % +File
            load_problem/1,             % +File
            load_policy/1,              % +FileOrFiles
            ask/1,                      % +Query
            policy/1,                   % ?Action
            q/2,                        % ?Action, ?Value
            do/1,                       % +Action
            solve/1                     % -Plan
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_reader).
:- use_module(rrl_domain).
:- use_module(rrl_state).
:- use_module(rrl_dynamics).
:- use_module(rrl_program).
:- use_module(rrl_rollout).

/** <module> Running learned policies in plain SWI-Prolog

==
?- use_module(rrl).
?- load_domain('on.pl'), load_problem('tower.pl'), load_policy('policy.pl'), solve(Plan).
==
*/

:- dynamic loaded_module/2.

require_loaded(Role, Module) :-
    call_or_throw(loaded_module(Role, Module), none, 'load a ~w first', [Role]).

%!  load_domain(+File) is det.
%
%   Load and check the domain in File. It replaces the current domain and policy.

load_domain(File) :-
    absolute_file_name(File, Path, [access(read), extensions(['', pl])]),
    read_file_text(Path, Text),
    load_domain_text(Path, Text, Domain),
    retractall(loaded_module(_, _)),
    assertz(loaded_module(domain, Domain)).

%!  load_problem(+File) is det.
%
%   Make the initial state of the problem in File the current state.

load_problem(File) :-
    require_loaded(domain, Domain),
    read_file_text(File, Text),
    read_problem(File, Text, Located),
    load_facts(Domain, Located, _, _, _).

%!  load_policy(+FileOrFiles) is det.
%
%   Load a policy, option or mapping, or a list of such files that call each other.

load_policy(FileOrFiles) :-
    require_loaded(domain, Domain),
    flatten([FileOrFiles], Files),
    findall(File-Text, ( member(File, Files), read_file_text(File, Text) ), Texts),
    load_program(Domain, Texts, Program),
    retractall(loaded_module(policy, _)),
    assertz(loaded_module(policy, Program)).

%!  ask(+Query) is nondet.
%
%   Call Query in the current state: in the policy's sandbox if a policy is loaded, otherwise in the
%   domain's module.

ask(Query) :-
    (   loaded_module(policy, Program)
    ->  program_goal(Program, none, Query, Goal),
        call(Goal)
    ;   require_loaded(domain, Domain),
        call(Domain:Query)
    ).

%!  policy(?Action) is nondet.
%
%   Enumerate the legal actions in the policy's order of preference.

policy(Action) :-
    require_loaded(policy, Program),
    Program:policy(Action).

%!  q(?Action, ?Value) is nondet.
%
%   Value is the Q-tree's estimate for Action in the current state.

q(Action, Value) :-
    require_loaded(policy, Program),
    Program:q(Action, Value).

%!  do(+Action) is semidet.
%
%   Apply Action to the current state. Fails if Action is not legal.

do(Action) :-
    must_be(ground, Action),
    require_loaded(domain, Domain),
    is_legal(Domain, Action),
    random_seed(Seed),
    take_action(Domain, Action, _, Seed, _).

%!  solve(-Plan) is semidet.
%
%   Roll out the policy as `rrl run` does. Fails unless the episode reaches the goal or, in a domain
%   without a goal, the horizon.

solve(Plan) :-
    require_loaded(domain, Domain),
    require_loaded(policy, Program),
    ( Domain:'$feature'(goal/0) -> HasGoal = true ; HasGoal = false ),
    default_limit(Domain, HasGoal, Limit),
    loop_guard_mode(Domain, OnRevisit),
    clear_cache(Domain, episode),
    random_seed(Seed),
    init_rollout(Domain, Seed, Cursor),
    Options = rollout_options(Domain, Program, OnRevisit, Limit, inf),
    run_policy(Options, Cursor, _, Transitions, Status),
    ( HasGoal == true -> Status == goal ; Status == horizon ),
    findall(Action, member(transition(Action, _, _, _), Transitions), Plan).

random_seed(Seed) :-
    random_between(1, 2147483646, Seed).
