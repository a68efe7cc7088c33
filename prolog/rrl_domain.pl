:- module(rrl_domain,
          [ load_domain_text/3,         % +File, +Text, -Domain
            qualify_query/3,            % +Module, +Query, -Qualified
            create_module/2,            % +Prefix, -Module
            unload_module/1             % +Module
          ]).
:- use_module(library(modules), []).
:- use_module(rrl_errors).
:- use_module(rrl_analysis).
:- use_module(rrl_declarations).
:- use_module(rrl_singletons).
:- use_module(rrl_relations, []).
:- autoload(rrl_modules, [ user_module_file/4, declare_exports/2, import_module_exports/5,
                           qualify_term/4, override_import/3, pin_overrides/2, unlink_imports/1 ]).

/** <module> Loading a domain into its own module

A Domain is that module's name. Its state is the module's dynamic facts, so domains are
isolated from each other. So are the user's modules that they import: see rrl_modules.pl.
*/

:- thread_local loading/2, load_error/2, last_location/1, library_file/1, has_invalid_byte/0.
:- multifile user:message_hook/3, user:prolog_load_file/2, system:term_expansion/2.

% The compiler prints its errors and continues, so collect them here.
user:message_hook(Message, Kind, _) :-
    loading(_, _),
    (   Kind == error
    ;   Message = goal_failed(directive, _)
    ;   Message = initialization_failure(_, _)
    ), !,
    (   message_line(Message, Id, Line)
    ->  source_path(Id, File),
        Location = File:Line
    ;   Location = none
    ),
    assertz(load_error(Location, Message)).
user:message_hook(Message, warning, _) :-
    loading(_, _),
    ( Message = io_warning(_, _) -> assertz(has_invalid_byte) ; true ).

message_line(initialization_error(_, _, File:Line), File, Line).
message_line(initialization_failure(_, File:Line), File, Line).
message_line(error(syntax_error(_), Context), File, Line) :-
    source_location(File, _),
    memberchk(Context, [file(_, Line, _, _), stream(_, Line, _, _)]).
message_line(_, File, Line) :-
    source_location(File, Line).

%!  load_domain_text(+File, +Text, -Domain) is det.
%
%   Load and check Text, the contents of the absolute path File.

load_domain_text(File, Text, Domain) :-
    load_pass(FirstPass, File, Text, FirstPass),
    (   user_clause(FirstPass, Head, Body, _),
        (   normalise_clause(FirstPass, Head-Body, Normal), Normal \== Head-Body
        ;   FirstPass:'$module'(Name, _),
            sub_term(Goal, Body), subsumes_term(Name:_, Goal)
        )
    ->  % A clause preceded a `number` declaration or an import that it depends on: load again.
        call_cleanup(load_pass(FirstPass, File, Text, Domain), unload_module(FirstPass))
    ;   Domain = FirstPass
    ).

% TypeSource is the domain that determines which arguments are numbers, and which names are modules.
load_pass(TypeSource, File, Text, Domain) :-
    create_module(rrl_domain_, Domain),
    dynamic(Domain:['$module'/2, '$import'/3, '$singleton'/5]),
    register_source(Domain, File, Id),
    catch(( compile_source(Domain, TypeSource, File, Id, Text),
            compile_declarations(Domain, File),
            rrl_relations:define_system_relations(Domain),
            check_singletons(Domain),
            check_calls(Domain),
            analyse_domain(Domain),
            (   Domain:'$module'(_, _)
            ->  create_user_module(Domain, '$pins', PinModule), pin_overrides(Domain, PinModule)
            ;   true
            )
          ),
          Error,
          ( unload_module(Domain), throw(Error) )).

% One file can't load into two modules, so each load has a unique source identifier.
register_source(Module, File, Id) :-
    atomic_list_concat([File, '#', Module], Id),
    assertz(Module:'$source'(File, Id)),
    assertz(Module:'$included'(File)),
    override_builtins(Module).

compile_source(Domain, TypeSource, File, Id, Text) :-
    retractall(load_error(_, _)),
    retractall(library_file(_)),
    set_last_location(file(File)),
    Options = [stream(Stream), module(Domain), silent(true)],
    % An included file takes this stream's encoding, which is UTF-8 only if the text needs it.
    string_concat(Text, "\n% \u2026", Utf8Text),
    setup_call_cleanup(
        ( open_string(Utf8Text, Stream), asserta(loading(Domain, TypeSource)) ),
        catch(call_with_context(at(none, 'the directive'), load_files(Domain:Id, Options)),
              Error, ( once(last_location(Last)), assertz(load_error(Last, Error)) )),
        ( retractall(loading(_, _)), close(Stream) )),
    check_all(load_error(Reported, Message),
              ( ( Reported == none -> Location = file(File) ; Location = Reported ),
                load_error_text(Message, Reason),
                throw_error(Location, '~w', [Reason])
              )).

% A domain may not halt the process, catch rrl_abort/1, or block the watchdog's signal by sleeping.
override_builtins(Domain) :-
    forall(builtin_override(Head, Body),
           ( redefine_system_predicate(Domain:Head), assertz(Domain:(Head :- Body)) )),
    meta_predicate((Domain:catch(0, ?, 0), Domain:catch_with_backtrace(0, ?, 0))).

builtin_override(halt, throw(rrl_halt)).
builtin_override(halt(_), throw(rrl_halt)).
builtin_override(sleep(Seconds), rrl_domain:interruptible_sleep(Seconds)).
builtin_override(Head, rrl_domain:restricted_catch(Goal, Ball, Recovery)) :-
    member(Head, [catch(Goal, Ball, Recovery), catch_with_backtrace(Goal, Ball, Recovery)]).

interruptible_sleep(Seconds) :-
    SliceCount is ceiling(Seconds * 20),
    forall(between(1, SliceCount, _), ( Slice is Seconds / SliceCount, sleep(Slice) )).

restricted_catch(Goal, Ball, Recovery) :-
    catch(Goal, Thrown, ( is_catchable(Thrown), Thrown = Ball -> Recovery ; throw(Thrown) )).

is_catchable(Thrown) :-
    \+ memberchk(Thrown, [rrl_abort(_), rrl_halt, error(resource_error(_), _)]).

load_error_text(Message, Text) :-
    memberchk(Message, [initialization_error(_, Error, _), unhandled_exception(Error)]), !,
    error_text(Error, Text).
load_error_text(goal_failed(_, _), "the directive failed") :- !.
load_error_text(initialization_failure(_, _), "the initialization goal failed") :- !.
load_error_text(error(permission_error(import_into(_), procedure, _:Indicator), _), Text) :- !,
    format(string(Text), "the import of ~q conflicts with another definition; import with \c
                          except([~q]), and call Module:Goal to use both", [Indicator, Indicator]).
load_error_text(Error, Text) :-
    error_text(Error, Text).

% Every directive that loads a file calls this hook. SWI-Prolog's libraries stay shared.
user:prolog_load_file(Importer:Spec, Options) :-
    loading(Domain, _),
    Spec \= library(_),
    once(domain_module(Domain, Importer)),
    user_module_file(Spec, Path, Name, Exports),
    load_user_module(Domain, Path, Name, Exports, Module),
    (   Module == Domain        % its predicates are inherited
    ->  true
    ;   option(imports(Imports), Options, all),
        option(reexport(Reexport), Options, false),
        import_module_exports(Domain, Importer, Module, Imports, Reexport)
    ).

load_user_module(Domain, Path, _, _, Module) :-
    domain_module(Domain, Module),
    has_source(Module, Path, _), !.
load_user_module(Domain, Path, Name, Exports, Module) :-
    (   Domain:'$module'(Name, Module), \+ has_source(Module, _, _)     % a forward reference
    ->  true
    ;   create_user_module(Domain, Name, Module)
    ),
    register_source(Module, Path, Id),
    declare_exports(Module, Exports),
    setup_call_cleanup(open(Path, read, Stream, [encoding(utf8), bom(true)]),
                       ( set_stream(Stream, file_name(Id)),
                         load_files(Module:Id, [stream(Stream), module(Module), silent(true)]) ),
                       close(Stream)).

create_user_module(Domain, Name, Module) :-
    create_module(rrl_domain_, Module),
    set_module(Module:base(Domain)),
    assertz(Domain:'$module'(Name, Module)).

resolve_module(Domain, TypeSource, Name, Module) :-
    TypeSource:'$module'(Name, _), !,
    ( Domain:'$module'(Name, Module) -> true ; create_user_module(Domain, Name, Module) ).

has_source(Module, File, Id) :-
    local_predicate(Module, '$source'(_, _)),
    Module:'$source'(File, Id).

system:term_expansion(Clause, Expanded) :-
    rrl_domain:loading(Domain, TypeSource),
    prolog_load_context(module, Module),
    rrl_domain:is_user_source(Domain, Module, Clause),
    rrl_domain:inspect_clause(Domain, Module, Clause),
    rrl_domain:expand_clause(Clause, Domain, TypeSource, Module, Expanded).

% Libraries that the domain loads are not expanded. An included file has no begin_of_file.
is_user_source(Domain, Module, Clause) :-
    once(domain_module(Domain, Module)),
    prolog_load_context(source, File),
    (   Clause == begin_of_file, \+ has_source(Module, _, File)
    ->  assertz(library_file(File)), fail
    ;   \+ library_file(File)
    ).

% Track the location, because errors that abort the load have no line number.
inspect_clause(Domain, Module, Clause) :-
    (   source_location(Id, Line)
    ->  source_path(Id, File),
        set_last_location(File:Line),
        check_encoding(File:Line, Clause),
        prolog_load_context(variable_names, Bindings),
        record_singletons(Domain, Module, File:Line, Clause, Bindings)
    ;   true
    ).

% The reader replaces a byte that is not UTF-8 by U+FFFD, which is harmless only in a comment.
check_encoding(Location, Clause) :-
    (   retract(has_invalid_byte),
        format(string(Text), '~w', [Clause]), sub_string(Text, _, _, _, "\uFFFD")
    ->  assertz(load_error(Location, rrl_error("the file is not UTF-8 text; save it as UTF-8")))
    ;   true
    ).

expand_clause((:- Directive), _, _, Module, Expanded) :-
    nonvar(Directive),
    expand_directive(Directive, Module, Expanded), !.
expand_clause(Clause, Domain, TypeSource, Module, Expanded) :-
    (   TypeSource:'$module'(_, _)
    ->  qualify_term(resolve_module(Domain, TypeSource), Module, Clause, Qualified),
        override_import(Domain, Module, Qualified)
    ;   Qualified = Clause
    ),
    % States store integral numbers as integers, so a clause's fuel(1.0) must become fuel(1).
    ( Clause = (:- _) -> Expanded = Qualified ; normalise_clause(TypeSource, Qualified, Expanded) ),
    Expanded \== Clause.

expand_directive(module(_, _), _, []).
expand_directive(Directive, _, (:- halt)) :-
    sub_term(Subterm, Directive), member(Halt, [halt, halt(_)]), subsumes_term(_:Halt, Subterm).
expand_directive(Directive, _, (:- Eager)) :-      % the analyses need the clauses
    Directive =.. [autoload, Spec|Imports], Spec \= library(_),
    Eager =.. [use_module, Spec|Imports].
expand_directive(Directive, Module, Expanded) :-   % Prolog consults a file into one module only
    consulted_files(Directive, Files),
    convlist(consult_directive(Module), Files, Expanded).

consulted_files(Directive, Files) :-
    (   is_list(Directive)
    ->  Spec = Directive
    ;   memberchk(Directive, [consult(Spec), ensure_loaded(Spec)])
    ),
    flatten([Spec], Files),
    forall(member(File, Files), ( atomic(File) ; subsumes_term(_/_, File) )).

% Fails if Module already includes File.
consult_directive(_, File, (:- use_module(File))) :-
    user_module_file(File, _, _, [_|_]), !.
consult_directive(Module, File, (:- include(File))) :-
    absolute_file_name(File, Path, [file_type(prolog), access(read)]),
    \+ Module:'$included'(Path),
    assertz(Module:'$included'(Path)).

set_last_location(Location) :-
    retractall(last_location(_)),
    assertz(last_location(Location)).

%!  qualify_query(+Module, +Query, -Qualified) is det.
%
%   If Module is a domain, the module names in Qualified refer to its instances of those modules.

qualify_query(Module, Query, Qualified) :-
    (   local_predicate(Module, '$module'(_, _)), Module:'$module'(_, _)
    ->  qualify_term(resolve_module(Module, Module), Module, (:- Query), (:- Qualified))
    ;   Qualified = Query
    ).

%!  create_module(+Prefix, -Module) is det.
%
%   Module is a new, empty module that does not inherit from `user`. It is temporary, so that it can
%   be destroyed; Prolog therefore forbids other modules' clauses to call Module:Goal.

create_module(Prefix, Module) :-
    gensym(Prefix, Module),
    set_module(Module:class(temporary)),
    set_module(Module:base(system)).

%!  unload_module(+Module) is det.
%
%   Destroy a program, or a domain and its modules, as in_temporary_module/3 does. This needs
%   internal predicates: no public one destroys a module or unloads a source that has no file.

unload_module(Owner) :-
    findall(Module, ( local_predicate(Owner, '$module'(_, _)), Owner:'$module'(_, Module) ),
            Modules, [Owner]),
    maplist(abolish_module_tables, Modules),
    findall(Id, ( member(Module, Modules), has_source(Module, _, Id) ), Ids),
    ( Modules == [Owner] -> true ; unlink_imports(Owner) ),
    forall(member(Id, Ids), ( '$unload_file'(Id), '$clear_source_admin'(Id) )),
    maplist(modules:destroy_module, Modules).
