(define (problem small-2)
  (:domain library)
  (:objects book1 book2 - book
            desk shelf1 shelf2 - place)
  (:init (librarian-at desk) (hands-free)
         (lies-at book1 shelf2) (lies-at book2 desk))
  (:goal (and (lies-at book1 shelf1) (lies-at book2 shelf2))))
