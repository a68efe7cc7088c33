:- module(rrl_watchdog,
          [ signal_thread/2             % +Thread, +Timeout
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_analysis).
:- use_module(rrl_declarations).

/** <module> Interrupts and timeouts for a running request

Python registers the foreign predicate host_allows_request/0 in this module. It fails after Ctrl-C
or past a deadline.

Each signal samples the call stack. The samples show how much time went to the user's rules, and
which rule is looping. A sampled frame is call(Module:Head, Level, Clause), where Level is the
recursion depth, which also counts last calls, and Clause is a clause reference or `none`.
*/

% The timeout grows quadratically beyond this number of facts.
small_problem_size(200).

% A deeper stack is sampled by its innermost frames only.
max_sampled_frames(500).

%!  signal_thread(+Thread, +Timeout) is det.
%
%   Signal Thread to throw rrl_abort/1 if the host has cancelled the request, or if one
%   call_with_context/2 has run the user's rules for more than Timeout seconds, scaled by the size
%   of the problem.

signal_thread(Thread, Timeout) :-
    thread_signal(Thread, rrl_watchdog:handle_signal(Timeout)).

handle_signal(_) :-
    is_loading_library, !.
handle_signal(_) :-
    \+ host_allows_request,
    throw(rrl_abort("interrupted")).
handle_signal(Timeout) :-
    context_stack(Contexts),
    prolog_current_frame(Frame),
    sample_stack(Frame, Sample),
    maplist(check_timeout(Timeout, Sample), Contexts).

% Aborting would leave the library partially loaded.
is_loading_library :-
    prolog_load_context(source, File),
    current_prolog_flag(home, Home),
    sub_atom(File, 0, _, _, Home).

% The timeout is in CPU time, so that system load does not trigger it. For a blocked call, which
% uses under 1/30 of a CPU, it is in wall time. rrl's relations are finite, so their time is exempt
% unless a user's loop calls them.
check_timeout(Timeout, sample(Calls, Modules), Frame) :-
    get_time(Wall),
    statistics(process_cputime, Cpu),
    (   Frame = frame(Context, timer(Limit, Wall0-Cpu0, WallUsed0-CpuUsed0, Count0, Tracked0))
    ->  % Signals queue while the stacks grow, and may then arrive together, or after an abort.
        (   ( Modules == [] ; Wall - Wall0 < 0.01 )
        ->  Tracked = Tracked0, Increment = 0
        ;   track_calls(Calls, Tracked0, Tracked), Increment = 1
        ),
        (   Modules = [rrl_relations|_], \+ ( member(Entry, Tracked), is_loop(Entry) )
        ->  WallUsed = WallUsed0, CpuUsed = CpuUsed0, Count = Count0
        ;   WallUsed is WallUsed0 + Wall - Wall0, CpuUsed is CpuUsed0 + Cpu - Cpu0,
            Count is Count0 + Increment
        ),
        (   WallUsed > Limit, ( CpuUsed > Limit ; CpuUsed < WallUsed / 30 )
        ->  format(string(Reason), 'it was stopped after ~3g s', [Limit]),
            find_looping_rule(Context, Tracked, Count, Rule),
            throw_nontermination(Context, Rule, Reason)
        ;   nb_setarg(2, Frame, timer(Limit, Wall-Cpu, WallUsed-CpuUsed, Count, Tracked))
        )
    ;   problem_size(Modules, Size),
        small_problem_size(Small),
        Limit is float(Timeout * max(1, Size / Small) ** 2),
        track_calls(Calls, [], Tracked),
        nb_setarg(2, Frame, timer(Limit, Wall-Cpu, 0-0, 0, Tracked))
    ).

% The server sets rrl_workload to domain(Domain), size(Size) for a generator, or `data` for a data
% set, whose facts are in one of the Modules on the stack.
problem_size(Modules, Size) :-
    ( nb_current(rrl_workload, Workload) -> true ; Workload = none ),
    aggregate_all(sum(Count), workload_size(Workload, Modules, Count), Size).

workload_size(size(Size), _, Size).
workload_size(domain(Domain), _, Count) :-
    member(Kind, [type, static, fluent]),
    declared(Domain, Head, Kind, _),
    predicate_property(Domain:Head, number_of_clauses(Count)).
workload_size(data, Modules, Count) :-
    distinct(Module, member(Module, Modules)),
    local_predicate(Module, Head),
    predicate_property(Module:Head, number_of_clauses(Count)).

% Calls has the frames of the user's rules, outermost first. Modules has the module of each of those
% and of each frame of rrl's relations, innermost first.
sample_stack(Innermost, sample(Calls, Modules)) :-
    max_sampled_frames(MaxCount),
    findall(Call, ( limit(MaxCount, ancestor_frame(Innermost, Frame)), frame_call(Frame, Call) ),
            Frames),
    findall(Module, member(call(Module:_, _, _), Frames), Modules),
    findall(Call, ( member(Call, Frames), Call \= call(rrl_relations:_, _, _) ), UserCalls),
    (   call_nth(ancestor_frame(Innermost, _), MaxCount), find_recursive_call(UserCalls, Recursive)
    ->  Calls = [Recursive]
    ;   reverse(UserCalls, Calls)
    ).

ancestor_frame(Frame, Frame).
ancestor_frame(Frame, Ancestor) :-
    prolog_frame_attribute(Frame, parent, Parent),
    ancestor_frame(Parent, Ancestor).

frame_call(Frame, call(Module:Head, Level, Clause)) :-
    prolog_frame_attribute(Frame, predicate_indicator, Module:Name/Arity),
    functor(Head, Name, Arity),
    ( Module == rrl_relations -> true ; is_user_rule(Module:Head) ),
    prolog_frame_attribute(Frame, level, Level),
    ( prolog_frame_attribute(Frame, clause, Ref) -> Clause = Ref ; Clause = none ).

% Call is the innermost call of the predicate that has the most frames.
find_recursive_call(Calls, Call) :-
    findall(Module:Name/Arity,
            ( member(call(Module:Head, _, _), Calls), functor(Head, Name, Arity) ),
            Indicators),
    msort(Indicators, Sorted),
    clumped(Sorted, Counts),
    sort(2, @>=, Counts, [(Module:Name/Arity)-_|_]),
    functor(Head, Name, Arity),
    Call = call(Module:Head, _, _),
    memberchk(Call, Calls).

% Tracked has an entry(Call, Age, IsRecursing) for each of Calls. Age is the number of consecutive
% earlier samples that had the frame. A frame whose level has grown is recursing, and its callees
% are new.
track_calls([], _, []).
track_calls([Call|Calls], Previous, [entry(Call, Age, IsRecursing)|Tracked]) :-
    Call = call(Goal, Level, _),
    (   Previous = [entry(call(OldGoal, Level, _), Age0, IsRecursing)|Callees], OldGoal =@= Goal
    ->  Age is Age0 + 1
    ;   Previous = [entry(call(_, OldLevel, _), Age0, _)|_], Level > OldLevel
    ->  Age is Age0 + 1, IsRecursing = true, Callees = []
    ;   Age = 0, IsRecursing = false, Callees = []
    ),
    track_calls(Calls, Callees, Tracked).

is_loop(entry(_, _, true)) :- !.
is_loop(entry(call(_, _, Clause), _, _)) :-
    Clause \== none,
    has_unbounded_generator(Clause).

has_unbounded_generator(Clause) :-
    clause(_, Body, Clause),
    sub_term(Goal, Body),
    member(Generator, [repeat, between(_, inf, _), between(_, infinite, _)]),
    subsumes_term(Generator, Goal), !.

% Among the frames that lasted for a quarter of the samples, take the innermost loop, or else the
% innermost frame. A rule whose last call is the loop has no frame, so search its caller's callees.
find_looping_rule(Context, Tracked, SampleCount, Rule) :-
    findall(Entry, ( member(Entry, Tracked), arg(2, Entry, Age), Age >= SampleCount / 4 ), Lasting),
    reverse(Lasting, Candidates),
    (   member(Looping, Candidates), is_loop(Looping)
    ->  Looping = entry(call(Goal, _, Clause), _, IsRecursing),
        ( IsRecursing == true -> Rule = rule(Goal, none) ; Rule = rule(Goal, Clause) )
    ;   Candidates = [entry(call(Goal, _, Clause), _, _)|_]
    ->  ( find_generator_rule(Goal, Callee) -> Rule = Callee ; Rule = rule(Goal, Clause) )
    ;   Context = _:_, find_generator_rule(Context, Callee)
    ->  Rule = Callee
    ;   Rule = unknown
    ).

% Rule is a clause with an unbounded generator that Goal can reach in the call graph.
find_generator_rule(Module:Goal, Rule) :-
    most_general(Goal, Head),
    setup_call_cleanup(trie_new(Visited), once(find_generator_rule(Module:Head, Visited, Rule)),
                       trie_destroy(Visited)).

find_generator_rule(Module:Head, Visited, Rule) :-
    trie_insert(Visited, Head),
    copy_term(Head, Instance),
    clause(Module:Instance, Body, Clause),
    (   has_unbounded_generator(Clause)
    ->  Rule = rule(Module:Head, Clause)
    ;   sub_term(Goal, Body), callable(Goal),
        most_general(Goal, Callee),
        local_predicate(Module, Callee),
        is_user_rule(Module:Callee),
        find_generator_rule(Module:Callee, Visited, Rule)
    ).
