// Package seq has the few operations on iterators that the standard library lacks.
package seq

import "iter"

// Filter yields the items that keep accepts.
func Filter[T any](items iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		items(func(item T) bool { return !keep(item) || yield(item) })
	}
}

// First returns the first item, or nil.
func First[T any](items iter.Seq[*T]) *T {
	for item := range items {
		return item
	}
	return nil
}

// Find returns the first item that matches, or nil.
func Find[T any](items iter.Seq[*T], matches func(*T) bool) *T { return First(Filter(items, matches)) }

// Take returns up to limit items, and whether more follow.
func Take[T any](items iter.Seq[T], limit int) (taken []T, more bool) {
	for item := range items {
		if len(taken) == limit {
			return taken, true
		}
		taken = append(taken, item)
	}
	return taken, false
}

// Of yields one item.
func Of[T any](item T) iter.Seq[T] { return func(yield func(T) bool) { yield(item) } }

// Count counts the items.
func Count[T any](items iter.Seq[T]) (n int) {
	for range items {
		n++
	}
	return n
}
