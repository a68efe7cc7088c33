:- module(rrl_knowledge_base,
          [ load_knowledge/5,           % +Base, +Targets, +Role, +Source, -Count
            compile_rules/1,            % +Base
            local_goal/3,               % +Base, +Goal, -Local
            is_enumerable/3,            % +Base, +Goal, +Bound
            comparison_alias/3          % +Base, +Name, -Operator
          ]).
:- use_module(rrl_boostsrl).
:- use_module(rrl_errors).
:- use_module(rrl_reader).
:- use_module(rrl_analysis, [most_general/2]).
:- use_module(rrl_program, [control_construct/1, pure_builtin/1, declare_private/4]).

/** <module> The facts, rules and models of a data set in ACE's formats

Files are read as data into a module, Base, with predicates renamed so that none clashes with
a built-in. Rules may call only each other and pure built-ins. Base stores
'$local'(Goal, Local), '$rule'(Head, Body, Location), '$model'(Location, Facts),
'$in_model'(Local) and '$target'(Fact, Location).
*/

%!  load_knowledge(+Base, +Targets, +Role, +Source, -Count) is det.
%
%   Load Source, a File-Text pair. Role is `data` or `background`; data facts that unify with one of
%   Targets are recorded as examples. Count is the number of models and top-level clauses.
%   Source may also be boostsrl(File-Text), for rules in BoostSRL's dialect.

load_knowledge(Base, Targets, Role, boostsrl(File-Text), Count) :- !,
    aggregate_all(count,
                  ( text_term(File, Text, rrl_boostsrl, Stream, read(Location, Rule, _, _)),
                    call_or_throw(Rule = (Head :- Goal), Location, 'expected a rule', []),
                    translate_boostsrl_goal(Goal, Body),
                    once(load_term((Head :- Body), Location, loader(Stream, Base, Targets, Role)))
                  ),
                  Count).
load_knowledge(Base, Targets, Role, File-Text, Count) :-
    aggregate_all(count,
                  ( text_term(File, Text, system, Stream, read(Location, Term, _, _)),
                    once(load_term(Term, Location, loader(Stream, Base, Targets, Role)))
                  ),
                  Count).

load_term(begin(model(Name)), Location, Loader) :-
    Loader = loader(_, Base, _, data),
    read_model_facts(Loader, Name, Location, Facts),
    assertz(Base:'$model'(Location, Facts)).
load_term(end(model(Name)), Location, _) :-
    throw_error(Location, 'end(model(~q)) has no matching begin(model(_))', [Name]).
load_term(Term, Location, loader(_, Base, _, _)) :-
    ( Term = (:- Directive) ; Term = (?- Directive) ),
    load_directive(Directive, Base, Location).
load_term((Head :- Body), Location, loader(_, Base, _, _)) :-
    register_predicate(Base, Head, Location, _),
    assertz(Base:'$rule'(Head, Body, Location)).
load_term(Term, Location, loader(_, Base, Targets, Role)) :-
    register_predicate(Base, Term, Location, Local),
    (   Role == data, \+ \+ memberchk(Term, Targets)
    ->  assertz(Base:'$target'(Term, Location))
    ;   true
    ),
    ( ground(Term) -> assertz(Base:Local) ; assertz(Base:'$rule'(Term, true, Location)) ).

read_model_facts(Loader, Name, Begin, Facts) :-
    Loader = loader(Stream, Base, _, _),
    Begin = File:_,
    (   read_next_term(Stream, File, system, read(Location, Term, _, _)), Term \= begin(model(_))
    ->  true
    ;   throw_error(Begin, 'the model ~q is unterminated: end(model(~q)) is missing', [Name, Name])
    ),
    (   Term = end(model(EndName))
    ->  ( EndName == Name -> Facts = [] ; throw_error(Location, 'expected end(model(~q))', [Name]) )
    ;   ( \+ ground(Term) ; Term = (_ :- _) ; Term = (:- _) )
    ->  throw_error(Location, 'a model contains only ground facts; put rules in the background', [])
    ;   register_predicate(Base, Term, Location, Local),
        (   Base:'$in_model'(Local) -> true
        ;   most_general(Local, General), assertz(Base:'$in_model'(General)) ),
        Facts = [fact(Term, Local, Location)|Rest],
        read_model_facts(Loader, Name, Begin, Rest)
    ).

load_directive(Directive, Base, Location) :-
    (   nonvar(Directive), Directive = dynamic(Indicators)
    ->  forall(( sub_term(Indicator, Indicators), ground(Indicator), Indicator = Name/Arity,
                 atom(Name), integer(Arity), between(0, 255, Arity), functor(Head, Name, Arity) ),
               register_predicate(Base, Head, Location, _))
    ;   member(Ignored, [discontiguous(_), multifile(_), style_check(_), use_module(library(_))]),
        subsumes_term(Ignored, Directive)
    ->  true
    ;   throw_error(Location, 'this file is data, so it may not contain this directive', [])
    ).

register_predicate(Base, Head, Location, Local) :-
    (   \+ callable(Head)
    ->  throw_error(Location, 'the head of a clause must be a name or a compound term', [])
    ;   Base:'$local'(Head, Existing)
    ->  Local = Existing
    ;   most_general(Head, General),
        declare_private(Base, data, General, Renamed),
        assertz(Base:'$local'(General, Renamed)),
        General-Renamed = Head-Local
    ).

%!  local_goal(+Base, +Goal, -Local) is semidet.
%
%   Local is Goal's renamed, module-qualified form. Fails if the data set lacks its predicate.

local_goal(Base, Goal, Base:Local) :-
    Base:'$local'(Goal, Local), !.

%!  compile_rules(+Base) is det.
%
%   Assert each loaded rule with its goals renamed. Throws rrl_error/1 if a goal is not allowed.

compile_rules(Base) :-
    forall(Base:'$rule'(Head, Body, Location),
           ( Base:'$local'(Head, Local),
             resolve_goal(Base, Location, Body, Resolved),
             assertz(Base:(Local :- Resolved))
           )).

resolve_goal(Base, Location, Goal, Resolved) :-
    call_or_throw(callable(Goal), Location, 'a rule may not call a variable or a number', []),
    functor(Goal, Name, Arity),
    (   functor(Modes, Name, Arity),
        ( memberchk(Modes, [setof(?, 0, ?), bagof(?, 0, ?), ^(?, 0), call(0)])
        ; control_construct(Modes) )
    ->  Goal =.. [_|Arguments],
        Modes =.. [_|Kinds],
        maplist(resolve_argument(Base, Location), Kinds, Arguments, Inner),
        Resolved =.. [Name|Inner]
    ;   Base:'$local'(Goal, Local)
    ->  Resolved = Local
    ;   ( pure_builtin(Name/Arity)
        ; memberchk(Name/Arity, [float/1, is_list/1, sumlist/2, delete/3]) )
    ->  Resolved = Goal
    ;   Base:'$testing'     % the rules passed on the training set; the test set lacks these facts
    ->  Resolved = fail
    ;   throw_error(Location, '~q is not in the data or the background, and is not a pure built-in',
                    [Name/Arity])
    ).

resolve_argument(Base, Location, Kind, Argument, Resolved) :-
    ( Kind == 0 -> resolve_goal(Base, Location, Argument, Resolved) ; Resolved = Argument ).

%!  comparison_alias(+Base, +Name, -Operator) is semidet.
%
%   Name/2 is defined as the comparison Operator, as in `equals(X, X).`

comparison_alias(Base, Name, Operator) :-
    functor(Head, Name, 2),
    local_goal(Base, Head, Local),
    predicate_property(Local, number_of_clauses(1)),
    Base:'$rule'(Head, Body, _),
    Head =.. [_, X, Y], var(X), var(Y),
    ( X == Y -> Body == true, Operator = (=) ; Body =.. [Operator, A, B], A-B == X-Y ),
    memberchk(Operator, [=, ==, \=, \==, <, >, =<, >=, =:=, =\=]).

%!  is_enumerable(+Base, +Goal, +Bound) is semidet.
%
%   With the variables in Bound instantiated, calling Goal gives all its answers: no cut, negation
%   or comparison depends on an unbound argument.

is_enumerable(Base, Goal, Bound) :-
    enumerates_all(Base, [], Goal, Bound).

enumerates_all(Base, Visited, Goal, Bound) :-
    Goal =.. [Name|Arguments],
    findall(Mode,
            ( member(Argument, Arguments), ( is_bound(Bound, Argument) -> Mode = + ; Mode = - ) ),
            Modes),
    most_general(Goal, Head),
    (   ( memberchk(Name-Modes, Visited) ; \+ memberchk(-, Modes) )
    ->  true
    ;   forall(Base:'$rule'(Head, Body, _),
               ( Head =.. [_|Parameters],
                 foldl(add_bound_argument, Modes, Parameters, [], Bound0),
                 propagate_bindings(Body, rule(Base, [Name-Modes|Visited], Head), Bound0, Bound1),
                 is_bound(Bound1, Head)
               ))
    ).

add_bound_argument(+, Argument, Bound, [Argument|Bound]).
add_bound_argument(-, _, Bound, Bound).

is_bound(Bound, Term) :-
    term_variables(Bound, Before),
    term_variables(Bound-Term, After),
    same_length(Before, After).

propagate_bindings((First, Second), Context, Bound, Bound1) :- !,
    propagate_bindings(First, Context, Bound, BoundFirst),
    propagate_bindings(Second, Context, BoundFirst, Bound1).
propagate_bindings((Left ; Right), Context, Bound, Bound1) :- !,
    propagate_bindings(Left, Context, Bound, BoundLeft),
    propagate_bindings(Right, Context, Bound, BoundRight),
    term_variables(BoundLeft, Variables),
    include(is_bound(BoundRight), Variables, Bound1).
propagate_bindings((If -> Then), Context, Bound, Bound1) :- !,
    head_variables_bound(If, Context, Bound),
    propagate_bindings(Then, Context, [If|Bound], Bound1).
propagate_bindings(Goal, rule(Base, Visited, _), Bound, [Goal|Bound]) :-
    Base:'$local'(Goal, _),
    enumerates_all(Base, Visited, Goal, Bound), !.
propagate_bindings(Goal, Context, Bound, [Output|Bound]) :-
    builtin_mode(Goal, Inputs, Output),
    head_variables_bound(Inputs, Context, Bound), !.
propagate_bindings(Goal, Context, Bound, Bound) :-
    Goal \== !,
    head_variables_bound(Goal, Context, Bound).

builtin_mode(Value is Expression, Expression, Value).
builtin_mode(Left = Right, Right, Left).
builtin_mode(member(Item, List), List, Item).
builtin_mode(length(List, Length), List, Length).
builtin_mode(findall(_, Goal, List), Goal, List).
builtin_mode(aggregate_all(_, Goal, Result), Goal, Result).

% Every variable that Term shares with the rule's head is bound.
head_variables_bound(Term, rule(_, _, Head), Bound) :-
    term_variables(Term, Variables),
    include(is_bound(Head), Variables, Shared),
    is_bound(Bound, Shared).
