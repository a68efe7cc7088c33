:- module(rrl_declarations,
          [ compile_declarations/2,     % +Domain, +File
            declared/4,                 % +Domain, ?Head, ?Kind, ?Types
            declared_relation/4,        % +Domain, ?Head, ?Kind, ?Types
            declaration/2,              % +Domain, ?Declaration
            reserved/1,                 % +Head
            public_predicate/1,         % ?Head
            check_fact/5,               % +Domain, +Location, +Kind, +Fact, -Checked
            type_tests/4,               % +Domain, +Arguments, +Types, -Goals
            eval_number/2,              % +Expression, -Number
            normalise_numbers/3,        % +Domain, +Term, -Normal
            normalise_clause/3,         % +Domain, +Clause, -Normal
            conjunction/2               % +Goals, -Conjunction
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_analysis).
:- use_module(rrl_condition).
:- autoload(rrl_modules, [check_single_definition/2, link_predicate/4]).

/** <module> A domain's typed signatures

Reads the declarations, validates them, and compiles a type check for each.
Internal predicates are stored in the domain's module, under names that begin with `$`.
*/

declaration_form(Head) :-
    member(Head, [constant(_, _), subtype(_, _), fluent(_), static(_), derived(_), action(_)]).

domain_hook(Head) :-
    member(Head, [ legal(_), effect(_, _), effect(_, _, _), wanted(_), goal, goal_reward(_),
                   failed, discount(_), horizon(_), problem(_, _), draw ]).

%!  public_predicate(?Head) is nondet.
%
%   Head is visible to all the files of a program, and to its callers.

public_predicate(Head) :-
    member(Head, [ policy(_), q(_, _), option(_), option_start(_), option_policy(_, _),
                   option_end(_), option_takes(_, _), state_map(_, _), abstract_policy(_, _, _),
                   action_map(_, _, _) ]).

% Other predicates that programs define or call, which a domain's predicate would shadow.
program_predicate(Head) :-
    member(Head, [ choice(_), estimate(_, _), rrl_format(_, _), trained_on(_), expects(_),
                   distinct(_), distinct(_, _), order_by(_, _), aggregate_all(_, _, _) ]).

%!  reserved(+Head) is semidet.
%
%   Head's predicate has a meaning to rrl, so a domain may not declare it.

reserved(Head) :-
    (   declaration_form(Head) ; domain_hook(Head) ; public_predicate(Head)
    ;   program_predicate(Head) ; goal_fact(Head) ; Head = (_:_)
    ;   memberchk(Head, [halt, halt(_), sleep(_), catch(_, _, _), catch_with_backtrace(_, _, _)])
    ;   rrl_relations:system_relation(Head)
    ), !.

%!  compile_declarations(+Domain, +File) is det.
%
%   Validate the declarations loaded from File and assert their compiled form. Defines the default
%   goal/0 if the domain has wanted/1 but no goal/0.

compile_declarations(Domain, File) :-
    dynamic(Domain:[ '$declared'/3, '$type_check'/3, '$domain_fact'/1, '$feature'/1, '$cache'/3,
                     '$supertype'/2, '$goal_fact'/1, '$state_fact'/1 ]),
    forall(( declaration_form(Head) ; domain_hook(Head) ), register_hook(Domain, Head)),
    forall(member(Required, [action/1, legal/1]),
           call_or_throw(Domain:'$feature'(Required), file(File),
                         'a domain needs at least one clause of ~q; if this is a problem or a \c
                          policy, the domain\'s file comes first', [Required])),
    check_all(declaration(Domain, Declaration), compile_declaration(Domain, Declaration)),
    forall(declared(Domain, _, type, [Type]), record_supertype(Domain, Type, Type)),
    forall(declared(Domain, Head, Kind, Types), compile_type_check(Domain, Head, Kind, Types)),
    check_all(declared(Domain, Action, action, _), require_effect(Domain, Action)),
    (   Domain:'$feature'(wanted/1), \+ Domain:'$feature'(goal/0)
    ->  wanted_test(Domain, Fact, Holds),
        assertz(Domain:(goal :- \+ ( wanted(Fact), \+ Holds ),
                                rrl_condition:goal_conditions_hold(Domain))),
        assertz(Domain:'$feature'(default_goal)),
        assertz(Domain:'$feature'(goal/0))
    ;   true
    ).

% If wanted/1 has a variable head, the fact may be untrusted problem data: call it only if declared.
wanted_test(Domain, Fact, Holds) :-
    (   clause(Domain:wanted(Head), _), var(Head)
    ->  Holds = rrl_declarations:declared_fact_holds(Domain, Fact)
    ;   Holds = Fact
    ).

declared_fact_holds(Domain, Fact) :-
    (   ( nonvar(Fact), declared_relation(Domain, Fact, _, _) ; formula_tests(Domain, Fact, _) )
    ->  Domain:Fact
    ;   check_fact(Domain, rule(Domain:wanted(Fact)), fluent, Fact, _)
    ).

register_hook(Domain, Head) :-
    functor(Head, Name, Arity),
    (   user_predicate(Domain, Head, _)
    ->  assertz(Domain:'$feature'(Name/Arity))
    ;   dynamic(Domain:Name/Arity)
    ),
    share_predicate(Domain, Head, derived).

share_predicate(Domain, Head, Kind) :-
    (   Domain:'$module'(_, _)
    ->  (   Kind == derived
        ->  check_single_definition(Domain, Head), Content = rules
        ;   Content = facts
        ),
        link_predicate(Domain, Head, Content, extract_facts(Domain, Head, Kind))
    ;   true
    ).

%!  declaration(+Domain, ?Declaration) is nondet.
%
%   Declaration is one of Domain's distinct declarations, such as fluent(on(block, place)).

declaration(Domain, Declaration) :-
    declaration_form(Declaration),
    call_with_context(Domain:Declaration, findall(Declaration, Domain:Declaration, Answers)),
    list_to_set(Answers, Distinct),
    member(Declaration, Distinct).

%!  declared(+Domain, ?Head, ?Kind, ?Types) is nondet.
%
%   Head has the argument types Types. Kind is type, fluent, static, derived or action.

declared(Domain, Head, Kind, Types) :-
    Domain:'$declared'(Head, Kind, Types).

%!  declared_relation(+Domain, ?Head, ?Kind, ?Types) is nondet.
%
%   As declared/4, excluding actions: Head can be called in a state.

declared_relation(Domain, Head, Kind, Types) :-
    Domain:'$declared'(Head, Kind, Types), Kind \== action.

compile_declaration(Domain, Declaration) :-
    predicate_location(Domain:Declaration, Location),
    call_or_throw(( ground(Declaration), declaration_types(Declaration, Types),
                    maplist(atom, Types) ),
                  Location, 'in ~q, each type must be a lower-case name', [Declaration]),
    forall(( member(Type, Types), Type \== number ), declare_type(Domain, Location, Type)),
    (   Declaration =.. [Kind, Signature]
    ->  most_general(Signature, Head),
        declare_predicate(Domain, Location, Head, Kind, Types)
    ;   call_or_throw(\+ memberchk(number, Types), Location,
                      'the type number has no constants or subtypes', [])
    ).

declaration_types(constant(_, Type), [Type]) :- !.
declaration_types(subtype(Subtype, Supertype), [Subtype, Supertype]) :- !.
declaration_types(Declaration, Types) :-
    arg(1, Declaration, Signature),
    callable(Signature),
    Signature =.. [_|Types].

declare_type(Domain, _, Type) :-
    declared(Domain, _, type, [Type]), !.
declare_type(Domain, Location, Type) :-
    functor(Head, Type, 1),
    declare_predicate(Domain, Location, Head, type, [Type]).

declare_predicate(Domain, Location, Head, action, Types) :- !,
    call_or_throw(\+ declared(Domain, Head, action, _), Location,
                  'the action ~q is declared twice', [Head]),
    assertz(Domain:'$declared'(Head, action, Types)).
declare_predicate(Domain, Location, Head, Kind, Types) :-
    functor(Head, Name, Arity),
    (   declared_relation(Domain, Head, Previous, _)
    ->  throw_error(Location, '~q is declared twice, as ~w and as ~w', [Name/Arity, Previous, Kind])
    ;   reserved(Head)
    ->  throw_name_clash(Location, Name/Arity, 'a name that rrl uses')
    ;   memberchk(Head, [string(_), rational(_)])   % the compiler inlines these type tests
    ->  throw_name_clash(Location, Name/Arity, 'a Prolog built-in')
    ;   ( Kind == derived ; Kind == static, has_nonfact_clause(Domain, Head, _) )
    ->  call_or_throw(user_predicate(Domain, Head, _), Location,
                      '~q is declared derived, but no rule defines it', [Name/Arity]),
        share_predicate(Domain, Head, derived),
        assertz(Domain:'$declared'(Head, derived, Types))
    ;   share_predicate(Domain, Head, Kind),
        catch(dynamic(Domain:Name/Arity), error(permission_error(_, _, _), _),
              throw_name_clash(Location, Name/Arity, 'a Prolog built-in')),
        extract_facts(Domain, Head, Kind, Domain),
        assertz(Domain:'$declared'(Head, Kind, Types))
    ).

throw_name_clash(Location, Indicator, Owner) :-
    throw_error(Location, '~q clashes with ~w; give it another name', [Indicator, Owner]).

has_nonfact_clause(Context, Head, Ref) :-
    user_predicate(Context, Head, Module),
    \+ \+ ( clause(Module:Head, Body), \+ ( Body == true, ground(Head) ) ),
    once(nth_clause(Module:Head, _, Ref)).

% Facts in the domain's files are added to every problem.
extract_facts(Domain, Head, Kind, Module) :-
    (   has_nonfact_clause(Module, Head, Ref), local_predicate(Module, Head)
    ->  clause_location(Ref, Location),
        functor(Head, Name, Arity),
        throw_error(Location, '~q is a ~w, so it contains facts and no rules; \c
                               use derived/1 or subtype/2', [Name/Arity, Kind])
    ;   forall(( local_predicate(Module, Head), clause(Module:Head, true, FactRef) ),
               ( clause_location(FactRef, Location),
                 assertz(Domain:'$domain_fact'(trusted(Location)-Head)) )),
        ( Module == Domain -> retractall(Domain:Head) ; true )
    ).

record_supertype(Domain, Type, Supertype) :-
    (   Domain:'$supertype'(Type, Supertype)
    ->  true
    ;   assertz(Domain:'$supertype'(Type, Supertype)),
        forall(Domain:subtype(Supertype, Next), record_supertype(Domain, Type, Next))
    ).

require_effect(Domain, Action) :-
    functor(Action, Name, Arity),
    call_or_throw(( clause(Domain:effect(Action, _), _) ; clause(Domain:effect(Action, _, _), _) ),
                  rule(Domain:action(Action)), 'the action ~q has no effect clause', [Name/Arity]).

compile_type_check(Domain, Head, Kind, Types) :-
    Head =.. [Name|Arguments],
    maplist(argument_check, Types, Arguments, Values, Goals),
    Checked =.. [Name|Values],
    conjunction(Goals, Body),
    assertz(Domain:('$type_check'(Head, Kind, Checked) :- Body)),
    (   memberchk(Kind, [fluent, static])
    ->  foldl(literal_test, Types, Arguments, Tests, []),
        conjunction(Tests, Test),
        assertz(Domain:('$state_fact'(Head) :- Test))
    ;   true
    ).

literal_test(number, Argument, [number(Argument)|Tests], Tests) :- !.
literal_test(_, _, Tests, Tests).

argument_check(number, Argument, Value, rrl_declarations:eval_number(Argument, Value)) :- !.
argument_check(Type, Argument, Argument, Test) :-
    Test =.. [Type, Argument].

%!  eval_number(+Expression, -Number) is semidet.
%
%   Evaluate Expression, failing if it is invalid. Integral values become integers, so that 1 and
%   1.0 unify.

eval_number(Expression, Number) :-
    (   integer(Expression)
    ->  Number = Expression
    ;   \+ atom(Expression), \+ string(Expression),
        catch(Value is Expression, error(_, _), fail),
        (   abs(Value) < 1.0e15, Value =:= truncate(Value)
        ->  Number is truncate(Value)
        ;   integer(Value)
        ->  Number = Value
        ;   catch(Number is float(Value), error(evaluation_error(_), _), fail)  % not finite
        )
    ).

%!  normalise_numbers(+Domain, +Term, -Normal) is det.
%
%   Normal is Term with each integral float replaced by an integer, in the `number` arguments of the
%   predicates that Domain has declared so far.

normalise_numbers(Domain, Term, Normal) :-
    (   sub_term(Subterm, Term), float(Subterm), eval_number(Subterm, Integer), integer(Integer)
    ->  mapsubterms(normalise_fact(Domain), Term, Normal)
    ;   Normal = Term
    ).

normalise_fact(Domain, Fact, Normal) :-
    source_types(Domain, Fact, Types),
    compound_name_arguments(Fact, Name, Arguments),
    maplist(normalise_argument, Types, Arguments, Values),
    compound_name_arguments(Normal, Name, Values).

source_types(Domain, Fact, Types) :-
    compound(Fact),
    compound_name_arity(Fact, Name, Arity),
    length(Types, Arity),
    compound_name_arguments(Signature, Name, Types),
    declaration_form(Declaration),
    compound_name_arguments(Declaration, _, [Signature]),
    user_predicate(Domain, Declaration, _),
    clause(Domain:Declaration, true), !.

normalise_argument(Type, Argument, Value) :-
    Type == number, float(Argument), !,
    eval_number(Argument, Value).
normalise_argument(_, Argument, Argument).

%!  normalise_clause(+Domain, +Clause, -Normal) is det.
%
%   As normalise_numbers/3, and also normalise each result of is/2 that is a `number` argument.

normalise_clause(Domain, Clause, Normal) :-
    normalise_numbers(Domain, Clause, Clause1),
    mapsubterms(normalise_result(Domain, Clause1), Clause1, Normal).

normalise_result(Domain, Clause, Goal,
                 (Value is Expr, rrl_declarations:eval_number(Value, Result))) :-
    subsumes_term(_ is _, Goal),
    Goal = ( Result is Expr ),
    var(Result),
    sub_term(Fact, Clause),
    compound(Fact), arg(Position, Fact, Argument), Argument == Result,
    source_types(Domain, Fact, Types),
    nth1(Position, Types, number), !.

%!  check_fact(+Domain, +Location, +Kind, +Fact, -Checked) is det.
%
%   Checked is Fact with its numeric arguments evaluated. Throws rrl_error/1 unless Fact is ground,
%   declared as Kind, and well typed.

check_fact(Domain, _, Kind, Fact, Checked) :-
    ground(Fact),
    Domain:'$type_check'(Fact, Kind, Checked), !.
check_fact(Domain, Location, Kind, Fact, _) :-
    (   \+ ground(Fact)
    ->  throw_error(Location, '~q has a variable where an object is needed; \c
                               bind it first, by a fact or by its type', [Fact])
    ;   declared(Domain, Fact, Kind, Types)
    ->  Fact =.. [_|Arguments],
        once(( nth1(Position, Types, Type),
               nth1(Position, Arguments, Argument),
               argument_check(Type, Argument, _, Test),
               \+ Domain:Test
             )),
        throw_error(Location, 'in ~q, ~q is not of the type ~q', [Fact, Argument, Type])
    ;   functor(Fact, Name, Arity),
        throw_error(Location, 'in ~q, ~q is not a declared ~w', [Fact, Name/Arity, Kind])
    ).

%!  type_tests(+Domain, +Arguments, +Types, -Goals) is det.
%
%   Goals test or enumerate each of Arguments whose type is not `number`.

type_tests(_, [], [], []).
type_tests(Domain, [Argument|Arguments], [Type|Types], Goals) :-
    (   Type == number
    ->  Goals = Rest
    ;   Test =.. [Type, Argument],
        Goals = [Domain:Test|Rest]
    ),
    type_tests(Domain, Arguments, Types, Rest).

%!  conjunction(+Goals, -Conjunction) is det.
%
%   Conjunction joins the list Goals with ,/2. The empty list gives `true`.

conjunction([], true) :- !.
conjunction([Goal], Goal) :- !.
conjunction([Goal|Goals], (Goal, Rest)) :-
    conjunction(Goals, Rest).
