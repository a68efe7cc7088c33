:- module(rrl_reader,
          [ read_file_text/2,           % +File, -Text
            read_data_terms/3,          % +File, +Text, -Terms
            text_term/5,                % +File, +Text, +Module, -Stream, -Read
            read_next_term/4,           % +Stream, +File, +Module, -Read
            within_depth_limit/1        % @Term
          ]).
:- use_module(rrl_errors).

/** <module> Reading Prolog text as data

Nothing here runs a directive, expands a term or parses a quasi quotation.
*/

%!  read_file_text(+File, -Text) is det.
%
%   Text is the content of File, decoded as UTF-8 without any byte order mark.

read_file_text(File, Text) :-
    read_file_to_string(File, Text, [encoding(utf8), bom(true)]).

%!  read_data_terms(+File, +Text, -Terms) is det.
%
%   Terms has a read(File:Line, Term, VariableNames, Start-End) for each clause of Text. Start and
%   End are character offsets. Throws rrl_error/1 on a directive.

read_data_terms(File, Text, Terms) :-
    setup_call_cleanup(open_string(Text, Stream), read_terms(Stream, File, Terms), close(Stream)).

read_terms(Stream, File, Terms) :-
    (   read_next_term(Stream, File, system, Read)
    ->  Read = read(Location, Term, _, _),
        (   ( Term = (:- _) ; Term = (?- _) )
        ->  throw_error(Location, 'this file is data, so it may not contain a directive', [])
        ;   Terms = [Read|Rest],
            read_terms(Stream, File, Rest)
        )
    ;   Terms = []
    ).

%!  text_term(+File, +Text, +Module, -Stream, -Read) is nondet.
%
%   Enumerate the terms of Text, as read_next_term/4 reads them. The caller may advance Stream.

text_term(File, Text, Module, Stream, Read) :-
    setup_call_cleanup(open_string(Text, Stream),
                       ( repeat, ( read_next_term(Stream, File, Module, Read) -> true ; !, fail ) ),
                       close(Stream)).

%!  read_next_term(+Stream, +File, +Module, -Read) is semidet.
%
%   Read is the next clause or directive, parsed with Module's operators, in the form of
%   read_data_terms/3. Fails at the end of Stream.

read_next_term(Stream, File, Module, read(File:Line, Term, Names, Start-End)) :-
    catch(read_term(Stream, Term,
                    [ term_position(Position), variable_names(Names),
                      quasi_quotations(Quotations), module(Module)
                    ]),
          Error, throw_read_error(Stream, File, Error)),
    Term \== end_of_file,
    stream_position_data(line_count, Position, Line),
    stream_position_data(char_count, Position, Start),
    character_count(Stream, End),
    (   End - Start > 1000, \+ within_depth_limit(Term)
    ->  throw_error(File:Line, 'this is nested more than 1,000 deep', [])
    ;   ( Quotations \== [] ; \+ callable(Term) ; compound(Term), compound_name_arity(Term, _, 0) )
    ->  throw_error(File:Line, 'expected a fact or a rule', [])
    ;   true
    ).

%!  within_depth_limit(@Term) is semidet.
%
%   Term is nested at most 1,000 deep, not counting list tails. Operators nest without brackets, and
%   writing a deeper term can overflow the C stack.

within_depth_limit(Term) :-
    within_depth_limit(Term, 1000).

within_depth_limit(Term, MaxDepth) :-
    (   \+ compound(Term)
    ->  true
    ;   MaxDepth > 0,
        ChildDepth is MaxDepth - 1,
        (   Term = [Item|Items]
        ->  within_depth_limit(Item, ChildDepth), within_depth_limit(Items, MaxDepth)
        ;   forall(arg(_, Term, Argument), within_depth_limit(Argument, ChildDepth))
        )
    ).

throw_read_error(_, _, rrl_abort(Reason)) :- !,
    throw(rrl_abort(Reason)).
throw_read_error(Stream, File, Error) :-
    ( Error = error(_, stream(_, Line, _, _)) -> true ; line_count(Stream, Line) ),
    error_text(Error, Text),
    throw_error(File:Line, '~w', [Text]).
