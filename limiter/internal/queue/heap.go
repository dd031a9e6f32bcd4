package queue

import "container/heap"

// A sorted is a heap with the least item first, which can remove or reorder any of them.
type sorted[T any] struct {
	items []T
	less  func(a, b T) bool
	// index returns where an item keeps its position, which counts from 1. 0 means absent.
	index func(T) *int
}

func (s *sorted[T]) first() T { return s.items[0] }

// set adds an item, or reorders one that has changed.
func (s *sorted[T]) set(item T) {
	if at := *s.index(item); at > 0 {
		heap.Fix(s, at-1)
	} else {
		heap.Push(s, item)
	}
}

// remove does nothing to an item that is absent.
func (s *sorted[T]) remove(item T) {
	if at := *s.index(item); at > 0 {
		heap.Remove(s, at-1)
	}
}

// The rest implements heap.Interface.

func (s *sorted[T]) Len() int           { return len(s.items) }
func (s *sorted[T]) Less(i, j int) bool { return s.less(s.items[i], s.items[j]) }

func (s *sorted[T]) Swap(i, j int) {
	s.items[i], s.items[j] = s.items[j], s.items[i]
	*s.index(s.items[i]), *s.index(s.items[j]) = i+1, j+1
}

func (s *sorted[T]) Push(x any) {
	s.items = append(s.items, x.(T))
	*s.index(x.(T)) = len(s.items)
}

func (s *sorted[T]) Pop() any {
	last := len(s.items) - 1
	item := s.items[last]
	clear(s.items[last:])
	s.items = s.items[:last]
	*s.index(item) = 0
	return item
}
