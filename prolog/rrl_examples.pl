:- module(rrl_examples,
          [ serve_data_request/1        % +Request
          ]).
:- use_module(library(modules)).
:- use_module(rrl_errors).
:- use_module(rrl_reader).
:- use_module(rrl_knowledge_base).

/** <module> Grounding a data set: its examples, with every fact that a tree's test can query

Rules are evaluated here once, so that the query matcher needs only facts. A unit is one
interpretation: a model, the facts of one key, or else the whole knowledge base.
*/

:- op(200, fy, #), op(200, fy, +-).

max_calls(2_000_000).     % per rule and unit
max_rounds(3).            % of saturation: passing rules' output values to other rules

%!  serve_data_request(+Request) is det.
%
%   Print rows of canonical terms. For settings(File, Text), each row is a line number and a setting
%   with numbered variables. For examples(files(Data, Background, Training), Targets, Relations,
%   Constants), each row begins with a tag. Training lists the training file if Data is a test set.
%   Targets is a list of target(Goal, Inputs), and Relations of want(Goal, Key, Typed, Patterns).
%   Key is the argument that takes the example's key, or `none`. Typed and Inputs are lists of
%   Type-Argument. Each of Patterns lists the input arguments of one mode.

serve_data_request(settings(File, Text)) :-
    forall(text_term(File, Text, rrl_examples, _, read(_:Line, Term, _, _)),
           ( numbervars(Term, 0, _, [functor_name('$variable')]), write_row([Line, Term]) )).
serve_data_request(examples(Files, Targets, Relations, Constants)) :-
    in_temporary_module(Base, init_base(Base),
                        write_examples(Base, Files, Targets, Relations, Constants)).

write_row(Terms) :-
    forall(member(Term, Terms), format('~k\t', [Term])),
    nl.

init_base(Base) :-
    set_module(Base:base(system)),
    dynamic(Base:[ '$local'/2, '$rule'/3, '$model'/2, '$in_model'/1, '$target'/2, '$seconds'/1,
                   '$testing'/0 ]).

write_examples(Base, files(Data, Background, Training), Targets, Relations0, Constants) :-
    findall(Goal, member(target(Goal, _), Targets), Goals),
    maplist(load_knowledge(Base, Goals, background), Background, _),
    load_knowledge(Base, Goals, data, Data, ClauseCount),
    write_row([clauses, ClauseCount]),
    (   aggregate_all(count, Base:'$target'(_, _), ClauseCount)
    ->  maplist(load_knowledge(Base, Goals, background), Training, _)
    ;   true
    ),
    ( Training == [] -> true ; assertz(Base:'$testing') ),
    compile_rules(Base),
    convlist(plan_relation(Base), Relations0, Plans0),
    partition(is_shared(Base), Plans0, SharedPlans, Plans),
    foldl(enumerate_facts(Base, none), SharedPlans, Shared, []),
    pairs_keys(Shared, Facts),
    write_row([shared|Facts]),
    (   memberchk(plan(probe, _, _), Plans)
    ->  collect_values(Shared, Constants, Values)
    ;   Values = []
    ),
    (   Base:'$model'(_, _)
    ->  forall(call_nth(Base:'$model'(Location, ModelFacts), Index),
               write_model(Base, Index, Location, ModelFacts, Targets, Plans, Values))
    ;   write_keyed_units(Base, Targets, Relations0, Plans, Values)
    ),
    aggregate_all(sum(Seconds), Base:'$seconds'(Seconds), Total),
    write_row([seconds, Total]).

% Strategy is `enumerate` if one call gives all the relation's answers, and otherwise `probe`: call
% it with each combination of input values.
plan_relation(Base, Relation, plan(Strategy, Call, Relation)) :-
    Relation = want(Goal, Key, _, _),
    functor(Goal, Name, Arity),
    functor(Head, Name, Arity),
    (   \+ local_goal(Base, Goal, _)
    ->  write_row([unknown, Name, Arity]), fail
    ;   Arity =:= 2, comparison_alias(Base, Name, Operator)
    ->  write_row([alias, Name, Operator]), fail
    ;   local_goal(Base, Goal, Local),
        ( Base:'$rule'(Head, _, Source) -> Call = rule(Source, Name/Arity, Local) ; Call = Local ),
        ( is_enumerable(Base, Goal, Key) -> Strategy = enumerate ; Strategy = probe )
    ).

is_shared(Base, plan(enumerate, Call, want(_, Key, _, _))) :-
    (   Base:'$model'(_, _)
    ->  Call = _:Local, \+ Base:'$in_model'(Local)
    ;   Key == none
    ).

write_model(Base, Index, Begin, ModelFacts, Targets, Plans, Values) :-
    forall(member(fact(_, Local, _), ModelFacts), assertz(Base:Local)),
    findall(Goal-Location,
            ( member(fact(Goal, _, Location), ModelFacts), member(target(Goal, _), Targets) ),
            Explicit),
    ( Explicit == [] -> derived_targets(Base, Targets, [], Examples) ; Examples = Explicit ),
    write_unit(Base, Index, none, Examples, Targets, Plans, Values),
    ( Examples == [] -> Begin = Source:Start, write_row([example, Index, Source, Start]) ; true ),
    forall(member(Goal-(File:Line), Examples), write_row([example, Index, File, Line, Goal])),
    forall(member(fact(_, Local, _), ModelFacts), once(retract(Base:Local))).

write_keyed_units(Base, Targets, Relations, Plans, Values) :-
    findall(Goal-Location, Base:'$target'(Goal, Location), Explicit),
    ( Explicit == [] -> derived_targets(Base, Targets, Relations, Examples) ; Examples = Explicit ),
    (   member(want(_, Key, _, _), Relations), var(Key)
    ->  write_row([keyed]),
        map_list_to_pairs(target_key(Targets), Examples, Pairs)
    ;   findall(none-Example, member(Example, Examples), Pairs)
    ),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Groups),
    forall(member(Unit-Group, Groups), write_unit(Base, Unit, Unit, Group, Targets, Plans, Values)),
    forall(member(Unit-(Goal-(File:Line)), Pairs), write_row([example, Unit, File, Line, Goal])).

target_key([Target|_], Goal-_, Key) :-
    copy_term(Target, target(Goal, [_-Key|_])).

derived_targets(Base, Targets, Relations, Examples) :-
    findall(Goal-Location,
            ( member(target(Goal, Inputs), Targets),
              local_goal(Base, Goal, Local),
              functor(Goal, Name, Arity),
              once(( copy_term(Goal, Head), Base:'$rule'(Head, _, Location) )),
              (   ( Inputs == [] ; is_enumerable(Base, Goal, []) )
              ->  Query = Local
              ;   Query = ( maplist(rrl_examples:stored_value(Base, Relations), Inputs),
                            once(Local) )
              ),
              collect_answers(Base, rule(Location, Name/Arity, Query), Goal, Answers),
              member(Goal, Answers)
            ),
            Duplicated),
    list_to_set(Duplicated, Examples).

stored_value(Base, Relations, Type-Value) :-
    distinct(Value,
             ( member(Relation, Relations),
               copy_term(Relation, want(Goal, _, Typed, _)),
               local_goal(Base, Goal, Local),
               memberchk(Type-Value, Typed),
               clause(Local, true),
               ground(Value)
             )).

% The key is masked in a unit's facts, so that units have most of their facts in common.
write_unit(Base, Name, Key, Examples, Targets, Plans, SharedValues) :-
    partition(has_strategy(enumerate), Plans, EnumeratePlans, ProbePlans),
    foldl(enumerate_facts(Base, Key), EnumeratePlans, Enumerated, []),
    (   ProbePlans == []
    ->  TypedFacts = Enumerated
    ;   findall(Goal-Inputs, ( member(Goal-_, Examples), member(target(Goal, Inputs), Targets) ),
                Heads),
        append(Heads, Enumerated, Sources),
        collect_values(Sources, SharedValues, Values),
        max_rounds(Rounds),
        saturate(Rounds, Base, Key, ProbePlans, Values, Derived),
        append(Enumerated, Derived, TypedFacts)
    ),
    pairs_keys(TypedFacts, Facts),
    write_row([unit, Name|Facts]).

has_strategy(Strategy, plan(Strategy, _, _)).

enumerate_facts(Base, Key, Plan, Facts, Rest) :-
    instantiate_plan(Plan, Key, Call, Fact, _),
    collect_answers(Base, Call, Fact, Answers),
    append(Answers, Rest, Facts).

instantiate_plan(Plan, Key, Call, Masked-Typed, Patterns) :-
    copy_term(Plan, plan(_, Call, want(Goal, KeyArgument, Typed, Patterns))),
    (   var(KeyArgument), Key \== none
    ->  mapargs(mask_key(KeyArgument), Goal, Masked), KeyArgument = Key
    ;   Masked = Goal
    ).

mask_key(Key, Argument, Masked) :-
    ( Argument == Key -> Masked = own__key ; Masked = Argument ).

saturate(Rounds, Base, Key, Plans, Values, Facts) :-
    foldl(probe_facts(Base, Key, Values), Plans, Answers, []),
    collect_values(Answers, Values, Values1),
    (   ( Values1 == Values ; Rounds =:= 1 )
    ->  Facts = Answers
    ;   RoundsLeft is Rounds - 1,
        saturate(RoundsLeft, Base, Key, Plans, Values1, Facts)
    ).

probe_facts(Base, Key, Values, Plan, Facts, Rest) :-
    instantiate_plan(Plan, Key, rule(Location, Name, Local), Fact, Patterns),
    maplist(input_domains(Values, Location, Name), Patterns, Domains),
    Query = ( member(Inputs, Domains), maplist(rrl_examples:bind_input, Inputs), Local ),
    collect_answers(Base, rule(Location, Name, Query), Fact, Answers),
    append(Answers, Rest, Facts).

input_domains(Values, Location, Name, Inputs, Domains) :-
    foldl(input_domain(Values), Inputs, Domains, 1, Count),
    max_calls(MaxCalls),
    call_or_throw(Count =< MaxCalls, Location,
                  '~q would be called ~D times, over the limit of ~D. Declare its types, or let \c
                   its rules bind their own arguments', [Name, Count, MaxCalls]).

input_domain(Values, Type-Argument, Argument-Candidates, CallCount0, CallCount) :-
    (   nonvar(Argument)
    ->  Candidates = [Argument]
    ;   findall(Value, ( member(Actual-Value, Values),
                         ( Actual == Type ; memberchk(*, [Actual, Type]) ) ), Unsorted),
        sort(Unsorted, Candidates)
    ),
    length(Candidates, Count),
    CallCount is CallCount0 * Count.

bind_input(Argument-Candidates) :-
    member(Argument, Candidates).

collect_values(Facts, Known, Values) :-
    pairs_values(Facts, Lists),
    append([Known|Lists], Unsorted),
    sort(Unsorted, Values).

collect_answers(Base, rule(Location, Name, Goal), Fact, Answers) :- !,
    statistics(cputime, Before),
    format(string(Label), '~q', [Name]),
    call_with_context(at(Location, Label), findall(Fact, Goal, Answers)),
    call_or_throw(ground(Answers), Location,
                  '~q leaves unbound an argument whose mode is output', [Name]),
    statistics(cputime, After),
    Seconds is After - Before,
    assertz(Base:'$seconds'(Seconds)).
collect_answers(_, Goal, Fact, Answers) :-
    findall(Fact, Goal, Answers).
