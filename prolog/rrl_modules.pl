:- module(rrl_modules,
          [ user_module_file/4,         % +Spec, -Path, -Name, -Exports
            declare_exports/2,          % +Module, +Exports
            import_module_exports/5,    % +Domain, +Importer, +Module, +Imports, +Reexport
            qualify_term/4,             % :Resolve, +Module, +Term, -Qualified
            override_import/3,          % +Domain, +Module, +Clause
            check_single_definition/2,  % +Domain, +Head
            link_predicate/4,           % +Domain, +Head, +Kind, :Extract
            pin_overrides/2,            % +Domain, +PinModule
            unlink_imports/1            % +Domain
          ]).
:- use_module(rrl_analysis).
:- use_module(rrl_errors).

/** <module> Linking a domain with its private instances of the user's modules

Each load of a domain compiles the user's module files into new modules. These inherit from the
domain's module, as modules inherit from `user` in plain Prolog, so their rules see the state.
*/

:- meta_predicate qualify_term(2, +, +, -), link_predicate(+, +, +, 1).

%!  user_module_file(+Spec, -Path, -Name, -Exports) is semidet.
%
%   Spec names the file Path, which is not part of SWI-Prolog and has the header
%   module(Name, Exports).

user_module_file(Spec, Path, Name, Exports) :-
    absolute_file_name(Spec, Path, [file_type(prolog), access(read), file_errors(fail)]),
    current_prolog_flag(home, Home),
    \+ sub_atom(Path, 0, _, _, Home),
    % Unlike open/3, see/1 saves the source location of the directive that is being loaded.
    setup_call_cleanup(see(Path), ( current_input(Stream), read_header(Stream, Header) ), seen),
    subsumes_term((:- module(_, _)), Header),
    Header = (:- module(Name, Exports)).

read_header(Stream, Header) :-
    ( peek_char(Stream, #) -> skip(Stream, 0'\n) ; true ),     % a shebang line
    read_term(Stream, Term, [syntax_errors(quiet)]),
    ( subsumes_term((:- encoding(_)), Term) -> read_header(Stream, Header) ; Header = Term ).

%!  declare_exports(+Module, +Exports) is det.
%
%   Process the export list of a header. module/2 would also make Module permanent.

declare_exports(Module, Exports) :-
    must_be(list, Exports),
    forall(member(Export, Exports),
           (   Export = op(Priority, Type, Name)
           ->  op(Priority, Type, Module:Name),
               assertz(Module:'$exported_op'(Priority, Type, Name))
           ;   Module:export(Export)
           )).

%!  import_module_exports(+Domain, +Importer, +Module, +Imports, +Reexport) is det.
%
%   Import from Module as use_module/2 does or, if Reexport is true, as reexport/2 does. No public
%   predicate does that for a module without a file. Prolog's own implementation of `as` compiles
%   Module:Goal, which a temporary module forbids.

import_module_exports(Domain, Importer, Module, Imports, Reexport) :-
    split_aliases(Imports, Aliases, Unaliased),
    forall(selected_export(Module, Unaliased, Selected),
           assertz(Domain:'$import'(Selected, Importer, Module))),
    '$import_list'(Importer, Module, Unaliased, Reexport),
    forall(member(Indicator as Alias, Aliases),
           ( pi_head(Indicator, Head),
             Head =.. [_|Arguments],
             AliasHead =.. [Alias|Arguments],
             compile_aux_clauses([Importer:(AliasHead :- call(Module:Head))]),
             ( Reexport == true -> Importer:export(AliasHead) ; true )
           )).

selected_export(Module, Imports, Head) :-
    module_property(Module, exports(Exports)),
    member(Indicator, Exports),
    (   Imports = except(Excluded)
    ->  \+ memberchk(Indicator, Excluded)
    ;   once(( Imports == all ; memberchk(Indicator, Imports) ))
    ),
    pi_head(Indicator, Head).

split_aliases(all, [], all) :- !.
split_aliases(except(Items), Aliases, except(Excluded)) :- !,
    split_aliases(Items, Aliases, Others),
    findall(Indicator, member(Indicator as _, Aliases), Excluded, Others).
split_aliases(Items, Aliases, Others) :-
    must_be(list, Items),
    partition(subsumes_term(_ as _), Items, Aliases, Others).

%!  qualify_term(:Resolve, +Module, +Term, -Qualified) is det.
%
%   Term is a clause, directive or goal of Module. Qualified has Instance for each module qualifier
%   Name for which call(Resolve, Name, Instance) succeeds. Data arguments are unchanged.

qualify_term(Resolve, Module, Term, Qualified) :-
    (   \+ ( sub_term(Subterm, Term), rename_qualifier(Resolve, Subterm, _) )
    ->  Qualified = Term
    ;   Term = (_ --> _)
    ->  dcg_translate_rule(Term, Clause),
        qualify_term(Resolve, Module, Clause, Qualified)
    ;   Term =.. [Neck, Head, Body], memberchk(Neck, [:-, =>])
    ->  qualify_argument(Resolve, Module, :, Head, QualifiedHead),
        qualify_goal(Resolve, Module, Body, QualifiedBody),
        Qualified =.. [Neck, QualifiedHead, QualifiedBody]
    ;   Term = (:- Goal)
    ->  qualify_goal(Resolve, Module, Goal, QualifiedGoal),
        Qualified = (:- QualifiedGoal)
    ;   qualify_argument(Resolve, Module, :, Term, Qualified)
    ).

qualify_goal(Resolve, Module, Goal, Qualified) :-
    (   \+ ( sub_term(Subterm, Goal), rename_qualifier(Resolve, Subterm, _) )
    ->  Qualified = Goal
    ;   rename_qualifier(Resolve, Goal, Instance:Inner)
    ->  qualify_goal(Resolve, Instance, Inner, QualifiedInner),
        Qualified = call(Instance:QualifiedInner)
    ;   Goal = Variables^Inner
    ->  qualify_goal(Resolve, Module, Inner, QualifiedInner),
        Qualified = Variables^QualifiedInner
    ;   Goal \= _:_, predicate_property(Module:Goal, meta_predicate(Specification))
    ->  Goal =.. [Name|Arguments],
        Specification =.. [_|Modes],
        maplist(qualify_argument(Resolve, Module), Modes, Arguments, QualifiedArguments),
        Qualified =.. [Name|QualifiedArguments]
    ;   Qualified = Goal
    ).

qualify_argument(Resolve, Module, Mode, Argument, Qualified) :-
    (   memberchk(Mode, [0, ^])
    ->  qualify_goal(Resolve, Module, Argument, Qualified)
    ;   ( integer(Mode) ; memberchk(Mode, [:, //]) ), rename_qualifier(Resolve, Argument, Renamed)
    ->  Qualified = Renamed
    ;   Qualified = Argument
    ).

rename_qualifier(Resolve, Term, Instance:Inner) :-
    nonvar(Term), Term = Name:Inner, atom(Name),
    call(Resolve, Name, Instance).

%!  override_import(+Domain, +Module, +Clause) is det.
%
%   If Module imports Clause's predicate from one of Domain's modules, remove the import. When
%   SWI-Prolog 9.0 does that itself, it attributes the clause to the imported predicate.

override_import(Domain, Module, Clause) :-
    ( Clause = (Head :- _) -> true ; Head = Clause ),
    (   callable(Head), Head \= _:_,
        imports_from(Module, Head, Owner), domain_module(Domain, Owner),
        \+ predicate_property(Owner:Head, multifile)
    ->  functor(Head, Name, Arity),
        abolish(Module:Name/Arity)
    ;   true
    ).

%!  check_single_definition(+Domain, +Head) is det.
%
%   Throw rrl_error/1 if Domain or one of its modules both defines Head and imports clauses of it.
%   Prolog would discard the imported clauses.

check_single_definition(Domain, Head) :-
    check_all(( Domain:'$import'(Head, Importer, Module),
                local_predicate(Importer, Head),
                user_predicate(Module, Head, Owner), Owner \== Importer,
                \+ \+ clause(Owner:Head, _),
                Domain:'$module'(Name, Module)
              ),
              ( predicate_location(Importer:Head, Location),
                pi_head(Indicator, Head),
                throw_error(Location, 'this definition of ~q hides the one imported from the \c
                                       module ~q; import with except([~q]), and call ~q:Goal \c
                                       to use both', [Indicator, Name, Indicator, Name])
              )).

%!  link_predicate(+Domain, +Head, +Kind, :Extract) is det.
%
%   Make Domain's modules share Domain's definition of Head. Kind is `rules` or `facts`. A module's
%   own definition is removed if it is dynamic and empty or, for facts, if it is dynamic or
%   exported; call(Extract, Module) first saves its facts. Any other definition is private.

link_predicate(Domain, Head, Kind, Extract) :-
    findall(Module, ( Domain:'$module'(_, Module), is_shared(Kind, Domain, Module, Head) ), Owners),
    maplist(Extract, Owners),
    findall(Module, ( domain_module(Domain, Module), imports_from(Module, Head, Owner),
                      memberchk(Owner, Owners) ), Importers),
    functor(Head, Name, Arity),
    forall(member(Module, Importers), abolish(Module:Name/Arity)),
    maplist(remove_definition(Domain, Name/Arity), Owners).

% Inheriting a predicate frees the local definition, to which SWI-Prolog's clause garbage collector
% still refers if it had clauses. So such a definition forwards to Domain instead.
remove_definition(Domain, Indicator, Module) :-
    pi_head(Indicator, Head),
    (   local_predicate(Module, Head), \+ \+ clause(Module:Head, _)
    ->  abolish(Module:Indicator),
        assertz(Module:(Head :- call(Domain:Head)))
    ;   abolish(Module:Indicator)
    ).

is_shared(rules, Domain, Module, Head) :-
    local_predicate(Module, Head),
    predicate_property(Module:Head, dynamic),
    \+ clause(Module:Head, _),
    \+ imports_from(Domain, Head, Module).
is_shared(facts, _, Module, Head) :-
    \+ imports_from(Module, Head, _),
    functor(Head, Name, Arity),
    module_property(Module, exports(Exports)),
    once((   memberchk(Name/Arity, Exports)
         ;   local_predicate(Module, Head), predicate_property(Module:Head, dynamic)
         )).

% Unlike predicate_property/2, this finds an undefined import and never autoloads.
imports_from(Module, Head, Owner) :-
    '$c_current_predicate'(_, Module:Head),
    '$get_predicate_attribute'(Module:Head, imported, Owner).

%!  pin_overrides(+Domain, +PinModule) is det.
%
%   Import into the module PinModule each of Domain's predicates that may have replaced an import.
%   SWI-Prolog 9.0 starts such a definition's reference count at 0, so unloading a program that
%   imports it would otherwise free it.

pin_overrides(Domain, PinModule) :-
    forall(( Domain:'$module'(_, Module), Module \== PinModule,
             module_property(Module, exports(Exports)), member(Indicator, Exports),
             pi_head(Indicator, Head), local_predicate(Domain, Head)
           ),
           ( export(Domain:Indicator), PinModule:import(Domain:Indicator) )).

%!  unlink_imports(+Domain) is det.
%
%   Remove the imports among Domain's modules, so that none refers to a destroyed module. That
%   doesn't release a definition, so empty each dynamic one.

unlink_imports(Domain) :-
    findall(Module, domain_module(Domain, Module), Modules),
    findall(Module:Name/Arity,
            ( member(Module, Modules), imports_from(Module, Head, Owner),
              memberchk(Owner, Modules), functor(Head, Name, Arity)
            ),
            Imports),
    forall(( member(Import, Imports), pi_head(Import, Goal), predicate_property(Goal, dynamic) ),
           retractall(Goal)),
    maplist(abolish, Imports).
