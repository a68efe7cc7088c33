:- module(rrl_state,
          [ load_facts/5,               % +Domain, +Located, -Objects, -Statics, -Fluents
            read_problem/3,             % +File, +Text, -Located
            generate_problem/4,         % +Domain, +Size, +Seed, -Located
            check_state_facts/2,        % +Facts, +Domain
            set_problem/4,              % +Domain, +Objects, +Statics, +Fluents
            set_fluents/2,              % +Domain, +Fluents
            current_fluent/2,           % +Domain, -Fact
            update_fluents/3,           % +Domain, +Removed, +Added
            sort_fluents/1,             % +Domain
            cached_trie/5,              % +Domain, +Scope, +Key, -Trie, :Fill
            clear_cache/2               % +Domain, +Scope
          ]).
:- use_module(rrl_errors).
:- use_module(rrl_reader).
:- use_module(rrl_analysis).
:- use_module(rrl_condition).
:- use_module(rrl_declarations).

/** <module> The current problem and state of a domain

Located is a list of Location-Fact pairs, so that an error can report its source line. A fact
from the domain's own code has the location trusted(Location), and its `number` arguments are
evaluated. Any other fact is data.
*/

:- meta_predicate cached_trie(+, +, +, -, 0).

%!  read_problem(+File, +Text, -Located) is det.
%
%   Located has the facts of Text, the content of File. Throws rrl_error/1 on a rule.

read_problem(File, Text, Located) :-
    read_data_terms(File, Text, Terms),
    maplist(located_fact, Terms, Located).

located_fact(read(Location, (_ :- _), _, _), _) :- !,
    throw_error(Location, 'a problem contains facts only, and this is a rule', []).
located_fact(read(Location, Fact, _, _), Location-Fact).

%!  generate_problem(+Domain, +Size, +Seed, -Located) is det.
%
%   Located has the facts that the domain's problem/2 generates for Size, with the random number
%   generator seeded by Seed. Clears the current problem.

generate_problem(Domain, Size, Seed, Located) :-
    set_problem(Domain, [], [], []),
    set_random(seed(Seed)),
    predicate_location(Domain:problem(_, _), Location),
    Generate = call_with_context(Domain:problem(_, _), Domain:problem(Size, Facts)),
    call_or_throw(( Generate, is_list(Facts) ), Location,
                  'problem/2 gave no list of facts for the size ~w', [Size]),
    findall(trusted(Location)-Fact, member(Fact, Facts), Located).

%!  load_facts(+Domain, +Located, -Objects, -Statics, -Fluents) is det.
%
%   Type-check a problem's facts, with those of the domain file, and make them current.

load_facts(Domain, Located, Objects, Statics, Fluents) :-
    findall(DomainFact, Domain:'$domain_fact'(DomainFact), AllFacts, Located),
    map_checked(classify_fact(Domain), AllFacts, Classified),
    findall(Fact, member(type-(_-Fact), Classified), TypeFacts),
    sort(TypeFacts, Objects),
    ( has_repeated_object(Domain, Objects) -> check_object_types(Domain, Located) ; true ),
    set_problem(Domain, Objects, [], []),
    check_facts_of_kind(Domain, static, Classified, StaticFacts),
    findall(Fact, member(goal_fact-(_-Fact), Classified), Unsorted),
    sort(Unsorted, GoalFacts),
    append(GoalFacts, StaticFacts, Statics),
    check_facts_of_kind(Domain, fluent, Classified, Fluents),
    assert_statics(Statics, Domain),
    set_fluents(Domain, Fluents).

classify_fact(Domain, Source-Fact, Kind-(Location-Fact)) :-
    ( Source = trusted(Location) -> true ; Location = Source ),
    (   \+ ground(Fact)
    ->  throw_error(Location, '~q has a variable; names of objects begin in lower case', [Fact])
    ;   declared(Domain, Fact, Kind, Types),
        memberchk(Kind, [type, static, fluent])
    ->  (   ( Kind == type ; Source = trusted(_) ; Domain:'$state_fact'(Fact) )
        ->  true
        ;   check_literals(Types, Location, Fact)
        )
    ;   goal_fact(Fact)
    ->  check_goal_fact(Domain, Location, Fact),
        Kind = goal_fact
    ;   functor(Fact, Name, Arity),
        throw_error(Location, '~q is not declared as a type, a fluent or a static', [Name/Arity])
    ).

check_literals(Types, Location, Fact) :-
    functor(Fact, Name, Arity),
    forall(( nth1(Position, Types, number), arg(Position, Fact, Argument) ),
           call_or_throw(( number(Argument) ; Argument = +Number, number(Number) ), Location,
                         'argument ~d of ~q must be a number literal, not ~q',
                         [Position, Name/Arity, Argument])).

has_repeated_object(Domain, TypeFacts) :-
    findall(Object, ( member(Fact, TypeFacts), arg(1, Fact, Object) ; Domain:constant(Object, _) ),
            Objects),
    \+ is_set(Objects).

% Refuse a problem, read or generated, that gives a named object two unrelated types.
% A number is a value, so it may be in several types, as in row(1) and column(1).
check_object_types(Domain, Located) :-
    findall(Object-(Type-Source),
            ( (   Domain:constant(Object, Type), Source = trusted(none)
              ;   (   Domain:'$domain_fact'(Source-Fact)
                  ;   member(Origin-Fact, Located),
                      ( Origin = trusted(Source) -> true ; Source = Origin ), Source = _:_
                  ),
                  declared(Domain, Fact, type, [Type]), arg(1, Fact, Object)
              ),
              \+ number(Object)
            ),
            Pairs),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Groups),
    check_all(( member(Object-Typings, Groups),
                once(( append(_, [First-_|Later], Typings), member(Second-(File:Line), Later),
                       \+ memberchk(Second-trusted(_), Typings),
                       \+ ( Domain:'$supertype'(Subtype, First),
                            Domain:'$supertype'(Subtype, Second) ) ))
              ),
              throw_error(File:Line, '~q has the unrelated types ~q and ~q; rename one object, or \c
                                      declare a subtype of both', [Object, First, Second])).

check_facts_of_kind(Domain, Kind, Classified, Facts) :-
    findall(Located, member(Kind-Located, Classified), OfKind),
    map_checked(check_located_fact(Domain, Kind), OfKind, Unsorted),
    sort(Unsorted, Facts).

check_located_fact(Domain, Kind, Location-Fact, Checked) :-
    check_fact(Domain, Location, Kind, Fact, Checked).

% As maplist/3, but after an error, check every item so as to report all the errors together.
map_checked(Check, Items, Results) :-
    catch(maplist(Check, Items, Results), rrl_error(_),
          check_all(member(Item, Items), call(Check, Item, _))).

%!  check_state_facts(+Facts, +Domain) is det.
%
%   Throw rrl_error/1 unless each of Facts is a goal fact, or a static or fluent with literal
%   numbers. A state from a checkpoint is data, so it must not assert a rule or an expression.

check_state_facts([], _).
check_state_facts([Fact|Facts], Domain) :-
    (   nonvar(Fact), ( Domain:'$state_fact'(Fact) ; goal_fact(Fact) )
    ->  check_state_facts(Facts, Domain)
    ;   throw_error(none, 'the state contains ~q, which is not a declared static or fluent with \c
                           literal numbers', [Fact])
    ).

%!  set_problem(+Domain, +Objects, +Statics, +Fluents) is det.
%
%   Replace the current problem and state. The facts must already be type-checked.

set_problem(Domain, Objects, Statics, Fluents) :-
    forall(( member(Kind, [type, static]), declared(Domain, Head, Kind, _) ),
           retractall(Domain:Head)),
    findall(Fact, object_fact(Domain, Objects, Fact), Typed),
    assert_sorted(Typed, Domain),
    retractall(Domain:'$goal_fact'(_)),
    sort(Statics, Sorted),
    assert_statics(Sorted, Domain),
    clear_cache(Domain, problem),
    set_fluents(Domain, Fluents).

assert_statics([], _).
assert_statics([Fact|Facts], Domain) :-
    (   goal_fact(Fact)
    ->  assertz(Domain:'$goal_fact'(Fact))
    ;   assertz(Domain:Fact)
    ),
    assert_statics(Facts, Domain).

object_fact(Domain, Objects, Fact) :-
    (   member(TypeFact, Objects),
        TypeFact =.. [Type, Object]
    ;   Domain:constant(Object, Type)
    ),
    Domain:'$supertype'(Type, Supertype),
    Fact =.. [Supertype, Object].

%!  set_fluents(+Domain, +Fluents) is det.
%
%   Replace the current state by Fluents, within the current problem.

set_fluents(Domain, Fluents) :-
    forall(declared(Domain, Head, fluent, _), retractall(Domain:Head)),
    assert_sorted(Fluents, Domain),
    clear_cache(Domain, state).

%!  current_fluent(+Domain, -Fact) is nondet.
%
%   Fact is a fluent that is true in the current state.

current_fluent(Domain, Fact) :-
    declared(Domain, Fact, fluent, _),
    Domain:Fact.

%!  sort_fluents(+Domain) is det.
%
%   Put the fluents in standard order, so that first answers do not depend on the update history.

sort_fluents(Domain) :-
    findall(Fact, current_fluent(Domain, Fact), Fluents),
    set_fluents(Domain, Fluents).

%!  update_fluents(+Domain, +Removed, +Added) is det.
%
%   Retract the fluents Removed, which must be true, and assert Added, which must not be.

update_fluents(Domain, Removed, Added) :-
    retract_facts(Removed, Domain),
    assert_facts(Added, Domain),
    (   Domain:'$feature'(order_sensitive)
    ->  findall(Name/Arity, ( member(Fact, Added), functor(Fact, Name, Arity) ), Modified),
        sort(Modified, Predicates),
        maplist(sort_predicate(Domain), Predicates)
    ;   true
    ),
    clear_cache(Domain, state).

sort_predicate(Domain, Name/Arity) :-
    functor(Head, Name, Arity),
    findall(Head, retract(Domain:Head), Facts),
    assert_sorted(Facts, Domain).

retract_facts([], _).
retract_facts([Fact|Facts], Domain) :-
    retract(Domain:Fact), !,
    retract_facts(Facts, Domain).

assert_sorted(Facts, Domain) :-
    sort(Facts, Sorted),
    assert_facts(Sorted, Domain).

assert_facts([], _).
assert_facts([Fact|Facts], Domain) :-
    assertz(Domain:Fact),
    assert_facts(Facts, Domain).

%!  cached_trie(+Domain, +Scope, +Key, -Trie, :Fill) is det.
%
%   Trie is the cache entry for Key. On a miss it is created, and populated by backtracking over
%   Fill. It is valid until the end of its Scope: state, problem or episode.

cached_trie(Domain, Scope, Key, Trie, Fill) :-
    (   Domain:'$cache'(Scope, Key, Cached)
    ->  Trie = Cached
    ;   trie_new(Trie),
        forall(Fill, true),
        assertz(Domain:'$cache'(Scope, Key, Trie))
    ).

%!  clear_cache(+Domain, +Scope) is det.
%
%   Destroy the tries cached for Scope, and abolish the domain's tables.

clear_cache(Domain, Scope) :-
    (   retract(Domain:'$cache'(Scope, _, Trie)),
        trie_destroy(Trie),
        fail
    ;   Domain:'$feature'(tables)
    ->  forall(domain_module(Domain, Module), abolish_module_tables(Module))
    ;   true
    ).
