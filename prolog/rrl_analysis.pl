:- module(rrl_analysis,
          [ local_predicate/2,          % +Module, ?Head
            domain_module/2,            % +Domain, -Module
            user_predicate/3,           % +Context, +Head, -Module
            user_clause/4,              % +Domain, ?Head, -Body, -Ref
            body_goal/3,                % +Context, +Body, -Goal
            check_calls/1,              % +Domain
            analyse_domain/1,           % +Domain
            is_static_goal/2,           % +Domain, +Goal
            classify_body/4,            % +Domain, +Head, +Body, -Literals
            split_variables/5,          % +Goal, +Bound, +Context, -Inputs, -Outputs
            contains_cut/1,             % @Body
            most_general/2,             % +Term, -General
            conjuncts/2,                % +Body, -Goals
            has_variable/2              % +Variables, +Variable
          ]).
:- use_module(rrl_errors).

/** <module> Static analysis of a domain's clauses

Finds undefined predicates at load time, and the mode-independent predicates: those with the
same answers whichever arguments are bound, which can be joined in any order.
*/

%!  local_predicate(+Module, ?Head) is nondet.
%
%   Head is defined in Module itself. Never autoloads.

local_predicate(Module, Head) :-
    (   nonvar(Head)
    ->  functor(Head, Name, Arity),
        current_predicate(Module:Name/Arity)
    ;   current_predicate(Module:Name/Arity),
        functor(Head, Name, Arity)
    ),
    predicate_property(Module:Head, implementation_module(Module)).

%!  domain_module(+Domain, -Module) is multi.
%
%   Module is Domain, or its instance of one of the user's modules.

domain_module(Domain, Domain).
domain_module(Domain, Module) :-
    Domain:'$module'(_, Module).

%!  user_predicate(+Context, +Head, -Module) is semidet.
%
%   A call of Head in the module Context runs a predicate that the user defines in Module.

user_predicate(Context, Head, Module) :-
    functor(Head, Name, Arity),
    current_predicate(Context:Name/Arity),
    predicate_property(Context:Head, implementation_module(Module)),
    is_user_module(Module).

is_user_module(Module) :-
    atom(Module),
    module_property(Module, class(temporary)).

%!  user_clause(+Domain, ?Head, -Body, -Ref) is nondet.
%
%   Head :- Body is a clause from the source files of Domain or its modules, with the clause
%   reference Ref.

user_clause(Domain, Head, Body, Ref) :-
    domain_module(Domain, Module),
    module_clause(Module, Head, Body, Ref).

module_clause(Module, Head, Body, Ref) :-
    local_predicate(Module, Head),
    functor(Head, Name, _),
    \+ sub_atom(Name, 0, _, _, $),
    clause(Module:Head, Body, Ref),
    clause_property(Ref, line_count(_)).

%!  body_goal(+Context, +Body, -Goal) is nondet.
%
%   Body, in the module Context, calls Goal directly or as an argument of a meta-predicate. Goal is
%   qualified by the module in which it is called.

body_goal(_, Body, _) :- \+ callable(Body), !, fail.
body_goal(Context, Module:Body, Goal) :- !,
    (   is_user_module(Module)
    ->  body_goal(Module, Body, Goal)
    ;   nonvar(Body), memberchk(Body, [halt, halt(_)]), Goal = Context:Body
    ).
body_goal(Context, _^Body, Goal) :- !, body_goal(Context, Body, Goal).
body_goal(Context, Goal, Context:Goal).
body_goal(Context, Body, Goal) :-
    predicate_property(Context:Body, meta_predicate(Specification)),
    arg(Position, Specification, Mode),
    ( Mode == ^ -> ExtraArity = 0 ; integer(Mode), ExtraArity = Mode ),
    arg(Position, Body, Closure),
    length(ExtraArguments, ExtraArity),
    extend_closure(Closure, ExtraArguments, Inner),
    body_goal(Context, Inner, Goal).

extend_closure(Closure, Arguments, Goal) :-
    callable(Closure),
    (   Closure = Module:Inner
    ->  extend_closure(Inner, Arguments, Extended),
        Goal = Module:Extended
    ;   Closure =.. Prefix,
        append(Prefix, Arguments, Parts),
        Goal =.. Parts
    ).

% Goal, in the clause Ref, is reachable in the call graph from one of Roots. Goal and Roots are
% module-qualified.
reachable_goal(Roots, Goal, Ref) :-
    reachable_clause(Roots, clause(Module, _, Body, Ref)),
    body_goal(Module, Body, Goal).

reachable_clause(Roots, Clause) :-
    trie_new(Visited),
    member(Root, Roots),
    reachable_clause(Visited, Root, Clause).

reachable_clause(Visited, Context:Goal, Clause) :-
    most_general(Goal, Head),
    trie_insert(Visited, Context:Head),
    user_predicate(Context, Head, Module),
    module_clause(Module, Head, Body, Ref),
    (   Clause = clause(Module, Head, Body, Ref)
    ;   body_goal(Module, Body, Callee), reachable_clause(Visited, Callee, Clause)
    ).

%!  check_calls(+Domain) is det.
%
%   Throw rrl_error/1 if a clause calls halt or an undefined predicate, or if the dynamics or a
%   derived predicate use the random number generator. A module's predicate that the domain doesn't
%   use is exempt.

check_calls(Domain) :-
    findall(Domain:Root, ( local_predicate(Domain, Root) ; Domain:'$declared'(Root, derived, _)
                         ; Domain:'$feature'(Name/Arity), functor(Root, Name, Arity) ), Roots),
    findall(Location-Format-Name/Arity,
            ( reachable_goal(Roots, Module:Goal, Ref),
              invalid_call(Module, Goal, Format),
              clause_location(Ref, Location),
              functor(Goal, Name, Arity)
            ),
            Unsorted),
    sort(Unsorted, Calls),
    check_all(member(Location-Format-Callee, Calls), throw_error(Location, Format, [Callee])),
    forall(( ( dynamics_hook(Head) ; Domain:'$declared'(Head, derived, _) ),
             reachable_clause([Domain:Head], clause(Module, Caller, Body, _)),
             (   body_goal(Module, Body, Context:Goal), is_random_goal(Context, Goal)
             ;   has_random_change(Domain, Caller-Body)
             )
           ),
           ( functor(Head, Name, Arity),
             throw_error(rule(Domain:Head), '~q calls the random number generator; \c
                                             use chance/2 or effect/3 instead', [Name/Arity])
           )).

dynamics_hook(Head) :-
    member(Head, [legal(_), effect(_, _), effect(_, _, _), wanted(_), goal, failed]).

invalid_call(_, Goal, 'a domain may not call ~q') :-
    functor(Goal, halt, Arity), Arity =< 1, !.
invalid_call(Module, Goal,
             '~q is not defined: write its rules, or declare it with fluent/1 or static/1') :-
    \+ predicate_property(Module:Goal, defined).

is_random_goal(Module, Goal) :-
    predicate_property(Module:Goal, imported_from(random)), !.
is_random_goal(_, Goal) :-
    compound(Goal),
    compound_name_arity(Goal, Name, 2),
    memberchk(Name, [is, <, >, =<, >=, =:=]),
    random_subterm(Goal, _), !.

% Numeric arguments of a change are evaluated, so they can call random functions too.
has_random_change(Domain, Clause) :-
    sub_term(Change, Clause),
    nonvar(Change),
    memberchk(Change, [add(Expression), reward(Expression), chance(Expression, _)]),
    random_subterm(Expression, Subterm),
    \+ Domain:'$declared'(Subterm, _, _), !.

random_subterm(Expression, Subterm) :-
    sub_term(Subterm, Expression),
    ( Subterm == random_float ; nonvar(Subterm), Subterm = random(_) ).

%!  analyse_domain(+Domain) is det.
%
%   Assert a '$feature'/1 fact for each property that selects how Domain is executed.

analyse_domain(Domain) :-
    forall(domain_feature(Domain, Feature), assertz(Domain:'$feature'(Feature))).

domain_feature(Domain, chance) :-
    once((   Domain:'$feature'(effect/3)
         ;   user_clause(Domain, Head, Body, _),
             sub_term(Subterm, Head-Body),
             nonvar(Subterm),
             ( Subterm = chance(_, _) ; Subterm = one_of(_) )
         )).
domain_feature(Domain, tables) :-
    once(( domain_module(Domain, Module), local_predicate(Module, Head),
           predicate_property(Module:Head, tabled) )).
domain_feature(Domain, mode_independent(Head)) :-
    ( Head = legal(_) ; Head = wanted(_) ; Domain:'$declared'(Head, derived, _) ),
    mode_independent(Domain, [], Head).
% The dynamics can depend on the order of the facts, which must then be kept sorted.
domain_feature(Domain, order_sensitive) :-
    findall(Domain:Hook, dynamics_hook(Hook), Hooks),
    once(( reachable_goal(Hooks, _:Goal, _), is_order_sensitive(Goal) )).

is_order_sensitive(Goal) :-
    functor(Goal, Name, _),
    memberchk(Name, [!, ->, once, ignore, findall, findnsols, bagof, limit, offset, call_nth,
                     distinct, aggregate, aggregate_all]),
    \+ subsumes_term(aggregate_all(count, _, _), Goal).

%!  is_static_goal(+Domain, +Goal) is semidet.
%
%   Goal has the same answers in every state of a problem.

is_static_goal(Domain, Goal) :-
    \+ ( ( Callee = Goal ; reachable_goal([Domain:Goal], _:Callee, _) ),
         (   Domain:'$declared'(Callee, fluent, _)
         ;   functor(Callee, call, _)
         ;   Callee = goal
         ;   rrl_relations:system_relation(Callee)
         )
       ).

% Goal's predicate grounds its arguments, and binding some before the call only filters its answers.
mode_independent(Context, Ancestors, Goal) :-
    callable(Goal),
    most_general(Goal, Head),
    user_predicate(Context, Head, Module),
    functor(Head, Name, Arity),
    (   memberchk(Module:Name/Arity, Ancestors)
    ->  true
    ;   forall(clause(Module:Head, Body),
               classify_goals(Module, [Module:Name/Arity|Ancestors], Head, Body, _))
    ).

%!  classify_body(+Domain, +Head, +Body, -Literals) is semidet.
%
%   Literals has an element for each conjunct of Body: relation(Goal), which is mode-independent, or
%   test(Goal, Inputs, Outputs), which binds the variables Outputs once Inputs are bound. Fails if
%   the order of the conjuncts is constrained in any other way, or if the clause's predicate,
%   legal/1, is imported: its body can't be called in Domain.

classify_body(Domain, Head, Body, Literals) :-
    local_predicate(Domain, legal(_)),
    classify_goals(Domain, [], Head, Body, Literals).

classify_goals(Domain, Ancestors, Head, Body, Literals) :-
    \+ contains_cut(Body),
    conjuncts(Body, Goals),
    classify_goals(Goals, Domain, Ancestors, Head, [], Literals).

classify_goals([], _, _, Head, Bound, []) :-
    term_variables(Head, Variables),
    maplist(has_variable(Bound), Variables).
classify_goals([Goal|Goals], Domain, Ancestors, Head, Bound, [Literal|Literals]) :-
    split_variables(Goal, Bound, Head-Goals, Inputs, Outputs),
    (   mode_independent(Domain, Ancestors, Goal)
    ->  Literal = relation(Goal)
    ;   ( Outputs == [] ; is_assignment(Goal, Bound) )
    ->  Literal = test(Goal, Inputs, Outputs)
    ),
    append(Outputs, Bound, Bound1),
    classify_goals(Goals, Domain, Ancestors, Head, Bound1, Literals).

is_assignment(Goal, Bound) :-
    nonvar(Goal),
    member(Goal, [_ is Input, _ = Input, Input = _, rrl_declarations:eval_number(Input, _)]),
    term_variables(Input, Variables),
    maplist(has_variable(Bound), Variables).

%!  split_variables(+Goal, +Bound, +Context, -Inputs, -Outputs) is det.
%
%   Inputs are Goal's variables that are in Bound. Outputs are the others that occur in Context.

split_variables(Goal, Bound, Context, Inputs, Outputs) :-
    term_variables(Goal, Variables),
    partition(has_variable(Bound), Variables, Inputs, Free),
    term_variables(Context, ContextVariables),
    include(has_variable(ContextVariables), Free, Outputs).

%!  contains_cut(@Body) is semidet.
%
%   A cut occurs in Body, at any depth.

contains_cut(Body) :-
    sub_term(Subterm, Body), Subterm == !, !.

%!  most_general(+Term, -General) is det.
%
%   General has Term's name and arity, and distinct variables as arguments.

most_general(Term, General) :-
    functor(Term, Name, Arity),
    functor(General, Name, Arity).

%!  conjuncts(+Body, -Goals) is det.
%
%   Goals is the flattened conjunction Body, without `true`.

conjuncts(Body, Goals) :-
    phrase(conjuncts(Body), Goals).

conjuncts(Goal) --> { var(Goal) }, !, [Goal].
conjuncts(true) --> !.
conjuncts((First, Second)) --> !, conjuncts(First), conjuncts(Second).
conjuncts(Goal) --> [Goal].

%!  has_variable(+Variables, +Variable) is semidet.
%
%   Variable is identical (==/2) to an element of Variables.

has_variable([First|Rest], Variable) :-
    ( First == Variable -> true ; has_variable(Rest, Variable) ).
