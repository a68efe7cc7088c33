:- module(rrl_server,
          [ init_embedding/0,
            serve/2                     % +Request, -Reply
          ]).
:- use_module(library(prolog_stream), [open_prolog_stream/4]).
:- use_module(library(prolog_wrap), [wrap_predicate/4]).
:- use_module(rrl_errors).
:- use_module(rrl_reader).
:- use_module(rrl_analysis).
:- use_module(rrl_domain).
:- use_module(rrl_declarations).
:- use_module(rrl_state).
:- use_module(rrl_dynamics).
:- use_module(rrl_program).
:- use_module(rrl_rollout).
:- use_module(rrl_audit).
:- use_module(rrl_serialization).
:- use_module(rrl_watchdog, []).
:- autoload(rrl_examples, [serve_data_request/1]).

/** <module> The Prolog side of the Python engine

A call between the languages costs more than most queries, so a request is one term and its reply
one string: a line for each row, with a tab after each canonical term. An error reply is `! `
followed by the message, or `!!` if the request was aborted.
*/

%!  init_embedding is det.
%
%   Configure Prolog for embedding. A domain reads empty input, writes to standard error, and cannot
%   halt the process.

init_embedding :-
    set_prolog_flag(encoding, utf8),
    set_stream(user_error, encoding(utf8)),
    open_prolog_stream(rrl_server, write, Output, []),
    set_stream(Output, buffer(false)),
    set_stream(Output, alias(user_output)),
    set_stream(Output, alias(user_error)),
    set_output(Output),
    wrap_predicate(system:halt(_), rrl, _, throw(rrl_halt)),
    open_string("", EmptyInput),
    set_stream(EmptyInput, alias(user_input)),
    set_input(EmptyInput).

% The callbacks of that output stream. A closed or full standard error must not abort a rule.
stream_write(_, Text) :-
    stream_property(StandardError, file_no(2)), !,
    ignore(catch(write(StandardError, Text), error(io_error(_, _), _), true)).
stream_close(_).

%!  serve(+Request, -Reply) is det.
%
%   Reply is the serialized result of Request, or an error reply. Never throws.

serve(Request, Reply) :-
    catch(( handle_request(Request, Rows) -> rows_text(Rows, Reply)
          ; Reply = "! the request failed" ),
          Error, error_reply(Error, Reply)).

error_reply(Error, Reply) :-
    error_text(Error, Text),
    ( Error = rrl_abort(_) -> Prefix = "!!" ; Prefix = "! " ),
    string_concat(Prefix, Text, Reply).

rows_text(text(Text), Text) :- !.
rows_text(ground(Rows), Text) :- !,
    ground_rows_text(Rows, Text).
rows_text(Rows, Text) :-
    rows_format(Rows, Terms, Format),
    format(string(Text), Format, Terms).

rows_format([], [], []).
rows_format([Row|Rows], Terms, Format) :-
    rows_format(Row, Rows, Terms, Format).

rows_format([], Rows, Terms, [0'\n|Format]) :-
    rows_format(Rows, Terms, Format).
rows_format([Term|Row], Rows, [Term|Terms], [0'~, 0'k, 0'\t|Format]) :-
    rows_format(Row, Rows, Terms, Format).

handle_request(in_state(Domain, Update, Query), Rows) :-
    b_setval(rrl_workload, domain(Domain)),
    sync_state(Update, Domain),
    handle_query(Query, Domain, Rows).
handle_request(load(File, Text),
               [[Domain, Discount], Features, Declarations, Predicates, Static]) :-
    atom_string(Path, File),
    load_domain_text(Path, Text, Domain),
    ( domain_parameter(Domain, discount, Discount) -> true ; Discount = 0.99 ),
    findall(Feature, ( Domain:'$feature'(Flag), ( Flag = Feature/_ -> true ; Flag = Feature ),
                       atom(Feature) ), Features),
    findall(Declaration, ( member(Declaration, [constant(_, _), subtype(_, _)]),
                           declaration(Domain, Declaration) ), Declarations),
    findall(Kind-Signature,
            ( declared(Domain, Head, Kind, Types),
              functor(Head, Name, _), Signature =.. [Name|Types]
            ),
            Predicates),
    findall(Signature, ( member(derived-Signature, Predicates), is_static_goal(Domain, Signature)
                       ; Signature = wanted, is_static_goal(Domain, wanted(_)) ), Static).
handle_request(warnings(Domain), [Messages]) :-
    findall(Message, ( domain_warning(Domain, Text), atom_string(Message, Text) ), Messages).
handle_request(stop_gc_thread, []) :-
    set_prolog_gc_thread(stop).         % it restarts on demand
handle_request(unload(Module), []) :-
    unload_module(Module).
handle_request(load_program(Domain, Files), [[Program]]) :-
    load_program(Domain, Files, Program).
handle_request(problem(Domain, Source), [Objects, Statics, Fluents]) :-
    located_facts(Source, Domain, Located),
    load_facts(Domain, Located, Objects, Statics, Fluents).
handle_request(read(File, Text), text(Rows)) :-
    read_data_terms(File, Text, Terms),
    with_output_to(string(Rows), maplist(write_clause_row, Terms)).
handle_request(data(Request), text(Rows)) :-
    b_setval(rrl_workload, data),
    with_output_to(string(Rows), serve_data_request(Request)).
handle_request(run(Text), Rows) :-
    run_text_query(Text, user, inf, Rows).

located_facts(text(File, Text), Domain, Located) :-
    read_problem(File, Text, Located),
    (   Located == [], File \== facts, declared(Domain, _, type, _), \+ Domain:'$domain_fact'(_)
    ->  throw_error(file(File), 'the file contains no facts', [])
    ;   true
    ).
located_facts(facts(Facts), _, Located) :-
    findall(none-Fact, member(Fact, Facts), Located).
located_facts(generated(Size, Seed), Domain, Located) :-
    b_setval(rrl_workload, size(Size)),
    generate_problem(Domain, Size, Seed, Located).

% Canonical text would rename the variables.
write_clause_row(read(_:Line, Term, Names, Start-End)) :-
    term_variables(Names-Term, Variables),
    same_length(Names, Named),
    append(Named, Anonymous, Variables),
    foldl(add_anonymous_name, Anonymous, Names, AllNames),
    Options = [quoted(true), ignore_ops(true), dotlists(false), variable_names(AllNames)],
    ( Term = (Head :- Body) -> true ; Head = Term, Body = true ),
    format('~d\t~d\t~d\t~W\t~W\t~n', [Line, Start, End, Head, Options, Body, Options]).

add_anonymous_name(Variable, Names, ['_' = Variable|Names]).

% Tables are private to a thread, and another thread may have changed the state.
sync_state(unchanged, Domain) :-
    ( Domain:'$feature'(tables) -> clear_cache(Domain, state) ; true ).
sync_state(delta(Removed, Added), Domain) :-
    check_state_facts(Added, Domain),
    update_fluents(Domain, Removed, Added).
sync_state(replace(Fluents), Domain) :-
    check_state_facts(Fluents, Domain),
    set_fluents(Domain, Fluents).
sync_state(replace(Objects, Statics, Fluents), Domain) :-
    check_state_facts(Statics, Domain),
    check_state_facts(Fluents, Domain),
    set_problem(Domain, Objects, Statics, Fluents).

handle_query(actions, Domain, ground([[Status], Actions])) :-
    episode_status(Domain, Status0),
    status_and_actions(Status0, true, Domain, Status, Actions).
handle_query(ending, Domain, [[Status]]) :-
    episode_status(Domain, Status0),
    status_and_actions(Status0, false, Domain, Status, _).
handle_query(horizon, Domain, [[Steps]]) :-
    episode_horizon(Domain, Steps).
handle_query(default_limit(HasGoal), Domain, [Row]) :-
    default_limit(Domain, HasGoal, Limit),
    ( Limit = until_cycle(Horizon, MaxSteps) -> Row = [Horizon, MaxSteps] ; Row = [Limit] ).
handle_query(if_legal(Action, Query), Domain, Rows) :-
    (   ground(Action), episode_status(Domain, running), is_legal(Domain, Action)
    ->  handle_query(Query, Domain, Rows)
    ;   normalise_numbers(Domain, if_legal(Action, Query), Normal), Normal \= if_legal(Action, _)
    ->  handle_query(Normal, Domain, Rows)
    ;   Rows = []
    ).
handle_query(step(Action, Seed, ListActions), Domain, ground(Rows)) :-
    action_effect(Domain, Action, Changes),
    (   Seed > 0, has_few_outcomes(Changes)
    ->  outcome_rows(Domain, Action, Changes, Rows)
    ;   sample_outcome(Domain, Action, Changes, Seed, _, Outcome),
        apply_outcome(Domain, Outcome, Reward, Status0),
        status_and_actions(Status0, ListActions, Domain, Status, Actions),
        Outcome = outcome(Removed, Added, _),
        Rows = [[Status, Reward], Removed, Added, Actions]
    ).
handle_query(successors(Actions), Domain, ground(Rows)) :-
    foldl(successor_row(Domain), Actions, Rows, []).
handle_query(outcomes(Action), Domain, ground(Rows)) :-
    action_effect(Domain, Action, Changes),
    outcome_rows(Domain, Action, Changes, Rows).
handle_query(query(Text, Limit), Domain, Rows) :-
    run_text_query(Text, Domain, Limit, Rows).
handle_query(query(Program, Text, Limit), _, Rows) :-
    run_text_query(Text, program(Program), Limit, Rows).
handle_query(answers(Program, Query, Limit), _, [Answers]) :-
    program_goal(Program, none, Query, Goal),
    arg(1, Query, Answer),
    call_with_context(Program:Query, findall(Answer, limit(Limit, Goal), Solutions)),
    list_to_set(Solutions, Answers).
handle_query(audit, Domain, []) :-
    audit_domain(Domain).
handle_query(action_groups(Limit), Domain, Groups) :-
    legal_action_groups(Domain, Limit, Groups).
handle_query(draw, Domain, [[Text]]) :-
    with_output_to(atom(Text), ignore(call_with_context(Domain:draw, Domain:draw))).
handle_query(start_rollout(ForcedActions, Seed, History, Options, Detail), Domain, Rows) :-
    ( History == keep -> true ; clear_cache(Domain, episode) ),
    foldl(take_action(Domain), ForcedActions, Forced, Seed, Seed1),
    init_rollout(Domain, Seed1, Cursor),
    rollout_rows(Options, Cursor, Forced, Detail, Rows).
handle_query(resume_rollout(Cursor, Options, Detail), _, Rows) :-
    rollout_rows(Options, Cursor, [], Detail, Rows).

status_and_actions(running, true, Domain, Status, Actions) :- !,
    legal_actions(Domain, Actions),
    ( Actions == [] -> Status = failed ; Status = running ).
status_and_actions(running, false, Domain, failed, []) :-
    \+ has_legal_action(Domain), !.
status_and_actions(Status, _, _, Status, []).

outcome_rows(Domain, Action, Changes, Rows) :-
    Limit = 65536,
    Cutoff is Limit + 1,
    (   \+ call_nth(uncertain_change(Changes), 17),     % 2^17 outcomes exceed Limit
        findall(P-Outcome, limit(Cutoff, enumerate_outcome(Domain, Action, Changes, P, Outcome)),
                Outcomes),
        length(Outcomes, Count), Count =< Limit
    ->  foldl(outcome_row(Domain), Outcomes, Rows, [])
    ;   throw_error(none, '~q has more than ~D outcomes, too many to enumerate', [Action, Limit])
    ).

uncertain_change(Changes) :-
    is_list(Changes),
    member(Change, Changes), nonvar(Change),
    Change = chance(P, _), number(P), P > 0, P < 1.

successor_row(Domain, Action, Rows, Rest) :-
    action_effect(Domain, Action, Changes),
    sample_outcome(Domain, Action, Changes, 0, _, Outcome),
    outcome_row(Domain, 1-Outcome, Rows, Rest).

outcome_row(Domain, P-Outcome, [[Status, Reward, Probability], Removed, Added|Rows], Rows) :-
    Probability is float(P),
    Outcome = outcome(Removed, Added, _),
    apply_outcome(Domain, Outcome, Reward, Status0),
    status_and_actions(Status0, false, Domain, Status, _),
    update_fluents(Domain, Added, Removed).

rollout_rows(rollout_options(Domain, Program, Guard, Limit, Seconds), Cursor0, Forced, Detail,
             [[Status, Cursor], Actions, Rewards|Changes]) :-
    ( Guard == guard -> loop_guard_mode(Domain, OnRevisit) ; OnRevisit = Guard ),
    get_time(Now),
    Deadline is Now + Seconds,
    Options = rollout_options(Domain, Program, OnRevisit, Limit, Deadline),
    run_policy(Options, Cursor0, Cursor, OnPolicy, Status),
    append(Forced, OnPolicy, Transitions),
    transition_rows(Transitions, Detail, Actions, Rewards, Changes).

transition_rows([], _, [], [], []).
transition_rows([transition(Action, Reward, Removed, Added)|Transitions], Detail,
                [Action|Actions], [Reward|Rewards], Changes) :-
    ( Detail == states -> Changes = [Removed, Added|Rest] ; Changes = Rest ),
    transition_rows(Transitions, Detail, Actions, Rewards, Rest).

%!  run_text_query(+Text, +Scope, +Limit, -Rows) is det.
%
%   Scope is a module or program(Program). The first of Rows has the query's output, the second its
%   variable names, and each other row one of at most Limit answers.

run_text_query(Text, Scope, Limit, [[Printed], Names|Answers]) :-
    parse_query(Text, Query, Bindings),
    convlist(visible_binding, Bindings, Pairs),
    pairs_keys_values(Pairs, Names, Variables),
    (   Scope = program(Program)
    ->  program_goal(Program, none, Query, Goal)
    ;   qualify_query(Scope, Query, Qualified),
        normalise_numbers(Scope, Qualified, Normal),
        Goal = Scope:Normal
    ),
    with_output_to(atom(Printed),
                   call_with_context(at(none, 'the query'),
                                     findall(Variables, limit(Limit, Goal), Solutions))),
    copy_term(Solutions, Answers, _),
    call_or_throw(( acyclic_term(Answers), within_depth_limit(Answers) ), none,
                  'an answer is cyclic, or nested too deep to show', []).

visible_binding(Name = Variable, Name-Variable) :-
    \+ sub_atom(Name, 0, _, _, '_').

parse_query(Text, Query, Bindings) :-
    split_string(Text, "", " \t\r\n", [Trimmed]),
    ( string_concat(_, ".", Trimmed) -> Clause = Trimmed ; string_concat(Trimmed, "\n.", Clause) ),
    read_data_terms(query, Clause, Terms),
    call_or_throw(Terms = [read(_, Query, Bindings, _)], none,
                  'enter one query at a time; join goals with a comma', []).
