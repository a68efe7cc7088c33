:- module(rrl_program,
          [ load_program/3,             % +Domain, +Files, -Program
            control_construct/1,        % +Modes
            pure_builtin/1,             % +Indicator
            declare_private/4,          % +Module, +Prefix, +Head, -Renamed
            program_goal/4              % +Program, +Location, +Query, -Goal
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_reader).
:- use_module(rrl_analysis).
:- use_module(rrl_declarations).
:- use_module(rrl_domain).
:- use_module(rrl_state).
:- use_module(rrl_relations).
:- use_module(rrl_joins).

/** <module> Loading learned rules into a sandbox

Policies, options and mappings are never consulted. Each clause is read as data, each goal is
resolved against an allowlist, and the result is asserted in a new module, Program. Its files
share the public predicates, so options can call options; helper predicates are local to a file.
*/

%!  control_construct(+Modes) is semidet.
%
%   Modes unifies with the meta-predicate specification of an allowed control construct.

control_construct(Modes) :-
    memberchk(Modes, [ (0, 0), (0 ; 0), (0 -> 0), (0 *-> 0), \+ 0, not(0), once(0), ignore(0),
                       forall(0, 0), findall(?, 0, ?), aggregate_all(?, 0, ?), distinct(0),
                       distinct(?, 0), order_by(?, 0), limit(?, 0) ]).

%!  pure_builtin(+Indicator) is semidet.
%
%   Indicator is the Name/Arity of an allowed built-in, which has no side effects.

pure_builtin(Name/Arity) :-
    memberchk(Name/Arity,
              [ true/0, fail/0, false/0, (!)/0, (=)/2, (\=)/2, (==)/2, (\==)/2, (@<)/2, (@>)/2,
                (@=<)/2, (@>=)/2, (<)/2, (>)/2, (=<)/2, (>=)/2, (=:=)/2, (=\=)/2, (is)/2,
                (=..)/2, compare/3, functor/3, arg/3, var/1, nonvar/1, ground/1, atom/1, atomic/1,
                number/1, integer/1, compound/1, between/3, succ/2, plus/3, member/2, memberchk/2,
                append/3, length/2, nth0/3, nth1/3, last/2, reverse/2, select/3, subtract/3,
                sort/2, sort/4, msort/2, keysort/2, list_to_set/2, sum_list/2, max_list/2,
                min_list/2, max_member/2, min_member/2, pairs_keys/2, pairs_values/2
              ]).

% The highest rrl_format/2 version that this release reads.
max_format_version(1).

%!  load_program(+Domain, +Files, -Program) is det.
%
%   Program is a new module with the clauses of Files, a list of Name-Text pairs.

load_program(Domain, Files, Program) :-
    create_module(rrl_program_, Program),
    dynamic([Program:'$helper'/3, Program:'$clause_location'/2]),
    forall(( public_predicate(Head), functor(Head, Name, Arity) ), dynamic(Program:Name/Arity)),
    length(Files, LastIndex),
    assertz(Program:'$scope'(Domain, LastIndex)),
    catch(forall(nth1(Index, Files, File-Text), add_file(Domain, Program, Index, File, Text)),
          Error,
          ( unload_module(Program), throw(Error) )).

add_file(Domain, Program, Index, File, Text) :-
    read_data_terms(File, Text, Terms),
    forall(member(read(Location, Term, _, _), Terms), check_header(Term, Domain, Location)),
    forall(( member(read(Location, Term, _, _), Terms), head_body(Term, Head, _) ),
           register_head(Domain, Program, Index, Location, Head)),
    forall(( member(read(Location, Source, _, _), Terms),
             normalise_numbers(Domain, Source, Term),
             head_body(Term, Head, Body)
           ),
           add_clause(scope(Domain, Program, Index, Location), Head, Body)).

head_body((Head :- Body), Head, Body) :- !.
head_body(Head, Head, true).

check_header(rrl_format(Kind, Version), _, Location) :-
    max_format_version(MaxVersion),
    \+ ( integer(Version), between(1, MaxVersion, Version) ), !,
    throw_error(Location, 'this ~q has format version ~q, and this rrl reads up to ~d; upgrade rrl',
                [Kind, Version, MaxVersion]).
check_header(expects(Declaration), Domain, Location) :-
    \+ domain_provides(Domain, Declaration), !,
    throw_error(Location, 'these rules are for another domain: this one does not declare ~q',
                [Declaration]).
check_header(_, _, _).

domain_provides(Domain, Declaration) :-
    ground(Declaration),
    Declaration =.. [Kind, Signature],
    Signature =.. [_|Types],
    declared(Domain, Signature, DeclaredKind, Types),
    ( Kind == action -> DeclaredKind == action ; DeclaredKind \== action ).

register_head(Domain, Program, Index, Location, Head) :-
    call_or_throw(callable(Head), Location,
                  'the head of a clause must be a name or a compound term', []),
    functor(Head, Name, Arity),
    functor(General, Name, Arity),
    (   ( public_predicate(Head) ; Program:'$helper'(General, Index, _) )
    ->  true
    ;   (   memberchk(Name/Arity, [(:)/2, (-->)/2, (=>)/2, legal/1, wanted/1])
        ;   control_construct(General) ; pure_builtin(Name/Arity) ; system_relation(General)
        ;   declared_relation(Domain, General, _, _)
        )
    ->  throw_error(Location, 'learned rules may not define ~q', [Name/Arity])
    ;   declare_private(Program, Index, General, Local),
        assertz(Program:'$helper'(General, Index, Local))
    ).

%!  declare_private(+Module, +Prefix, +Head, -Renamed) is det.
%
%   Renamed is Head with the name `Prefix:Name`, declared dynamic in Module.

declare_private(Module, Prefix, Head, Renamed) :-
    Head =.. [Name|Arguments],
    format(atom(Private), '~w:~w', [Prefix, Name]),
    Renamed =.. [Private|Arguments],
    length(Arguments, Arity),
    dynamic(Module:Private/Arity).

add_clause(Scope, Head, Body) :-
    Scope = scope(Domain, Program, _, Location),
    resolve_goal(Scope, Head, Program:Local),
    resolve_goal(Scope, Body, Unplanned),
    ( plan_rule(Domain, resolve_goal(Scope), Head, Body, Goal) -> true ; Goal = Unplanned ),
    link_goal(Domain, Program, Program, Goal, Linked),
    assertz(Program:(Local :- Linked), Ref),
    assertz(Program:'$clause_location'(Ref, Location)).

% A clause may not call Domain:Goal (see create_module/2). Import the predicate, which is faster
% than call/1, unless its name conflicts with another predicate.
link_goal(Domain, Program, Module, Goal, Linked) :-
    (   var(Goal)
    ->  Linked = call(Module:Goal)
    ;   Goal = Qualifier:Inner
    ->  link_goal(Domain, Program, Qualifier, Inner, Linked)
    ;   memberchk(Goal, [(_, _), (_ ; _), (_ -> _), (_ *-> _), \+ _])
    ->  mapargs(link_goal(Domain, Program, Module), Goal, Linked)
    ;   Module == Program
    ->  Linked = Goal
    ;   Module \== Domain
    ->  Linked = Module:Goal
    ;   functor(Goal, Name, Arity),
        functor(General, Name, Arity),
        (   local_predicate(Domain, General)
        ->  \+ ( public_predicate(General) ; control_construct(General) ; pure_builtin(Name/Arity)
               ; current_predicate(system:Name/Arity)
               ),
            export(Domain:Name/Arity),
            Program:import(Domain:Name/Arity)
        ;   pure_builtin(Name/Arity), \+ user_predicate(Domain, General, _)
        )
    ->  Linked = Goal
    ;   Linked = call(Domain:Goal)
    ).

%!  program_goal(+Program, +Location, +Query, -Goal) is det.
%
%   Goal runs Query in Program's sandbox, with the last file's helper predicates in scope.

program_goal(Program, Location, Query, Program:Goal) :-
    Program:'$scope'(Domain, LastIndex),
    resolve_goal(scope(Domain, Program, LastIndex, Location), Query, Goal).

resolve_goal(Scope, Goal, Resolved) :-
    Scope = scope(Domain, Program, Index, Location),
    call_or_throw(callable(Goal), Location,
                  'learned rules may not call a variable or a number', []),
    functor(Goal, Name, Arity),
    functor(Modes, Name, Arity),
    (   Program:'$helper'(Goal, Index, Local)
    ->  Resolved = Program:Local
    ;   public_predicate(Goal)
    ->  Resolved = Program:Goal
    ;   relation_goal(Domain, Goal, Relation)
    ->  Resolved = Relation
    ;   control_construct(Modes)
    ->  Goal =.. [_|Arguments],
        Modes =.. [_|Kinds],
        maplist(resolve_argument(Scope), Kinds, Arguments, Inner),
        Built =.. [Name|Inner],
        optimise_goal(Built, Goal, Scope, Resolved)
    ;   pure_builtin(Name/Arity)
    ->  Resolved = Goal
    ;   system_relation(Goal)
    ->  throw_error(Location, '~q needs a declared relation between two objects', [Goal])
    ;   throw_error(Location,
                    '~q may not be called: the domain doesn\'t declare it, this file doesn\'t \c
                     define it, and it is not an allowed built-in',
                    [Name/Arity])
    ).

resolve_argument(Scope, 0, Goal, Resolved) :- !,
    resolve_goal(Scope, Goal, Resolved).
resolve_argument(_, _, Argument, Argument).

% Resolution introduces variables, which distinct/1 must not use to distinguish answers.
optimise_goal(distinct(Goal), distinct(Source), _, rrl_program:trie_distinct(Variables, Goal)) :- !,
    term_variables(Source, Variables).
optimise_goal(distinct(Witness, Goal), _, _, rrl_program:trie_distinct(Witness, Goal)) :- !.
optimise_goal(aggregate_all(Aggregate, Goal, Count), aggregate_all(_, Source, _),
              scope(Domain, Program, Index, _),
              rrl_program:cached_count(Domain, count(Program, Index, Source), Goal, Count)) :-
    Aggregate == count, !.
optimise_goal(Goal, _, _, Goal).

% Cached per state: a rule repeats the same count for each binding of its other variables.
cached_count(Domain, Key, Goal, Count) :-
    cached_trie(Domain, state, counts, Counts, true),
    (   trie_lookup(Counts, Key, Cached)
    ->  true
    ;   aggregate_all(count, Goal, Cached),
        trie_update(Counts, Key, Cached)
    ),
    Count = Cached.

% Equivalent to distinct/2, with a much lower set-up cost.
trie_distinct(Witness, Goal) :-
    setup_call_cleanup(trie_new(Seen), ( Goal, trie_insert(Seen, Witness) ), trie_destroy(Seen)).
