(define (problem small-1)
  (:domain library)
  (:objects book1 - book
            desk shelf1 shelf2 - place)
  (:init (librarian-at desk) (hands-free)
         (lies-at book1 shelf2))
  (:goal (and (lies-at book1 shelf1))))
