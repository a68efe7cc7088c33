:- module(rrl_errors,
          [ throw_error/3,              % +Location, +Format, +Arguments
            call_or_throw/4,            % :Goal, +Location, +Format, +Arguments
            format_message/4,           % +Location, +Format, +Arguments, -Text
            error_text/2,               % +Error, -Text
            predicate_location/2,       % +Head, -Location
            clause_location/2,          % +Ref, -Location
            source_path/2,              % +Id, -File
            check_all/2,                % :Generator, :Check
            call_with_context/2,        % +Context, :Goal
            context_stack/1,            % -Frames
            is_user_rule/1,             % +Head
            throw_nontermination/3      % +Context, +Rule, +Reason
          ]).

/** <module> Errors with source locations

An error in a user's file is thrown as rrl_error(Text), where Text begins `file:line:` if the
line is known. A Location is File:Line, file(File), `none`, or rule(Module:Head) for the first
clause that unifies with Head. A timeout, an interrupt or a stack overflow is thrown as
rrl_abort(Text), which a domain cannot catch.
*/

:- meta_predicate call_with_context(+, 0), check_all(0, 0), call_or_throw(0, +, +, +).
:- multifile prolog:message//1.

prolog:message(rrl_error(Text)) --> ['~w'-[Text]].
prolog:message(rrl_abort(Text)) --> ['~w'-[Text]].

%!  throw_error(+Location, +Format, +Arguments) is erroneous.
%
%   Throw rrl_error(Text), with Text from format_message/4.

throw_error(Location, Format, Arguments) :-
    format_message(Location, Format, Arguments, Text),
    throw(rrl_error(Text)).

%!  call_or_throw(:Goal, +Location, +Format, +Arguments) is det.
%
%   Call Goal once. If it fails, call throw_error/3.

call_or_throw(Goal, Location, Format, Arguments) :-
    ( Goal -> true ; throw_error(Location, Format, Arguments) ).

%!  format_message(+Location, +Format, +Arguments, -Text) is det.
%
%   Text is the formatted message, prefixed by Location. Variables in Arguments print as `_`.

format_message(Location, Format, Arguments, Text) :-
    copy_term(Arguments, Printable, _),
    term_variables(Printable, Variables),
    maplist(=('$VAR'('_')), Variables),
    location_prefix(Location, Prefix),
    format(string(Message), Format, Printable),
    string_concat(Prefix, Message, Text).

location_prefix(none, "").
location_prefix(rule(Head), Prefix) :-
    predicate_location(Head, Location),
    location_prefix(Location, Prefix).
location_prefix(file(File), Prefix) :- format(string(Prefix), '~w: ', [File]).
location_prefix(File:Line, Prefix) :- format(string(Prefix), '~w:~w: ', [File, Line]).

%!  check_all(:Generator, :Check) is det.
%
%   As forall/2, but collect the first 20 errors that Check throws into one rrl_error/1, a line
%   each.

check_all(Generator, Check) :-
    findall(Text, limit(20, ( Generator, catch_error_text(Check, Text) )), Texts),
    (   Texts == []
    ->  true
    ;   list_to_set(Texts, Distinct),
        atomic_list_concat(Distinct, '\n', Lines),
        throw(rrl_error(Lines))
    ).

catch_error_text(Check, Text) :-
    catch(Check, rrl_error(Text), true), !,
    nonvar(Text).

%!  error_text(+Error, -Text) is det.
%
%   Text is a one-line description of any exception, without internal module names.

error_text(rrl_error(Text), Text) :- !.
error_text(rrl_abort(Text), Text) :- !.
error_text(rrl_halt, "a domain may not call halt") :- !.
error_text(error(existence_error(procedure, _:Name/Arity), _), Text) :- !,
    format(string(Text), '~q is not defined', [Name/Arity]).
error_text(error(resource_error(_), _), "it ran out of memory") :- !.
error_text(error(permission_error(_, static_procedure, Indicator), _), Text) :-
    strip_module(Indicator, _, Name/Arity),
    current_predicate(system:Name/Arity), !,
    format(string(Text), '~q clashes with a Prolog built-in; give it another name', [Name/Arity]).
error_text(error(permission_error(load, source, File), _), Text) :- !,
    format(string(Text), 'another domain has consulted ~w; use include/1', [File]).
error_text(error(syntax_error(operator_expected), _), Text) :- !,
    Text = "Syntax error: Operator expected; is a comma or a full stop missing here or just above?".
error_text(error(Formal, _), Text) :- !,
    phrase(prolog:translate_message(error(Formal, _)), Lines),
    with_output_to(string(Printed), print_message_lines(current_output, '', Lines)),
    normalize_space(string(Text), Printed).
error_text(Other, Text) :-
    format(string(Text), 'it threw ~W', [Other, [quoted(true), max_depth(8)]]).

%!  predicate_location(+Head, -Location) is det.
%
%   Location is that of the first clause that unifies with Head, a Module:Goal term, or `none`.

predicate_location(Module:Head, Location) :-
    \+ predicate_property(Module:Head, built_in),
    copy_term(Head, Copy),
    clause(Module:Copy, _, Ref), !,
    clause_location(Ref, Location).
predicate_location(_, none).

%!  clause_location(+Ref, -Location) is det.
%
%   Location is File:Line for the clause reference Ref, or `none` if it has no source.

clause_location(Ref, File:Line) :-
    clause_property(Ref, file(Id)),
    clause_property(Ref, line_count(Line)), !,
    source_path(Id, File).
clause_location(Ref, Location) :-      % learned rules are asserted, not consulted
    clause_property(Ref, predicate(Module:_)),
    current_predicate(Module:'$clause_location'/2),
    Module:'$clause_location'(Ref, Recorded), !,
    Location = Recorded.
clause_location(_, none).

%!  source_path(+Id, -File) is det.
%
%   File is the source identifier Id without the suffix that load_domain_text/3 appends.

source_path(Id, File) :-
    (   sub_atom(Id, Before, _, _, '#rrl_domain_')
    ->  sub_atom(Id, 0, Before, _, File)
    ;   File = Id
    ).

%!  call_with_context(+Context, :Goal) is semidet.
%
%   Call Goal once, and attribute any exception or timeout to Context: a Module:Head, or
%   at(Location, Description).

call_with_context(Context, Goal) :-
    context_stack(Outer),
    b_setval(rrl_context_stack, [frame(Context, untimed)|Outer]),
    catch(Goal, Error, rethrow_with_context(Context, Error)), !,
    b_setval(rrl_context_stack, Outer).

%!  context_stack(-Frames) is det.
%
%   Frames has a frame(Context, Start) for each active call_with_context/2, innermost first. Start
%   is `untimed` until the watchdog sets it.

context_stack(Frames) :-
    ( nb_current(rrl_context_stack, Current) -> Frames = Current ; Frames = [] ).

%!  is_user_rule(+Head) is semidet.
%
%   Head, a Module:Goal term, is defined by clauses in a user's file.

is_user_rule(Module:Head) :-
    module_property(Module, class(Class)),
    memberchk(Class, [user, temporary]),
    \+ ( module_property(Module, file(File)),
         module_property(rrl_errors, file(OwnFile)),
         file_directory_name(File, Directory),
         file_directory_name(OwnFile, Directory)
       ),
    predicate_location(Module:Head, Location),
    Location \== none.

%!  throw_nontermination(+Context, +Rule, +Reason) is erroneous.
%
%   Throw rrl_abort(Text), reporting that Rule, called within Context, did not terminate. Rule is
%   rule(Module:Head, Ref), where Ref is the running clause or `none`, or it is `unknown`.

throw_nontermination(Context, Rule, Reason) :-
    context_location(Context, ContextLocation, ContextName),
    (   Rule = rule(Goal, Ref)
    ->  predicate_name(Goal, Name),
        ( Ref == none -> recursion_location(Goal, Location) ; clause_location(Ref, Location) )
    ;   Name = ContextName, Location = ContextLocation
    ),
    ( Name == ContextName -> Caller = "" ; format(string(Caller), ', within ~w', [ContextName]) ),
    format_message(Location, '~w did not terminate: ~w~w; check for infinite recursion',
                   [Name, Reason, Caller], Text),
    throw(rrl_abort(Text)).

% Location is that of Head's first directly recursive clause, first rule, or first clause.
recursion_location(Module:Head, Location) :-
    copy_term(Head, General),
    (   (   clause(Module:Head, Body, Ref), sub_term(Goal, Body), subsumes_term(General, Goal)
        ;   clause(Module:Head, Body, Ref), Body \== true
        )
    ->  clause_location(Ref, Location)
    ;   predicate_location(Module:Head, Location)
    ).

% Rule is the innermost of the user's rules among the frames that a stack overflow reports.
overflowing_rule(Overflow, rule(Module:Head, none)) :-
    is_dict(Overflow),
    member(Key, [cycle, non_terminating, stack]),
    get_dict(Key, Overflow, Frames),
    member(frame(_, Module:Goal, _), Frames),
    functor(Goal, Name, Arity),
    functor(Head, Name, Arity),
    is_user_rule(Module:Head), !.
overflowing_rule(_, unknown).

rethrow_with_context(_, Error) :-
    ( Error = rrl_error(_) ; Error = rrl_abort(_) ), !,
    throw(Error).
rethrow_with_context(Context, error(resource_error(_), Overflow)) :- !,
    overflowing_rule(Overflow, Rule),
    throw_nontermination(Context, Rule, 'it ran out of memory').
rethrow_with_context(Context, Error) :-
    context_location(Context, Location, Name),
    error_text(Error, Text),
    throw_error(Location, 'in ~w: ~w', [Name, Text]).

context_location(at(Location, Name), Location, Name).
context_location(Module:Head, Location, Name) :-
    predicate_name(Module:Head, Name),
    predicate_location(Module:Head, Location).

% A program's helper predicates are renamed, to be local to their file.
predicate_name(Module:Head, Text) :-
    (   current_predicate(Module:'$helper'/3), Module:'$helper'(Source, _, Head)
    ->  functor(Source, Name, Arity)
    ;   functor(Head, Name, Arity)
    ),
    format(string(Text), '~q', [Name/Arity]).
