package checker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/gradtape/gradtape/gradients"
)

type settings struct {
	ctx          context.Context
	order        int
	randomSeed   uint64
	rules        *gradients.Registry
	forward      bool
	everyElement bool
	tolerated    []Finding
}

// An Option widens or narrows what a check covers. None is needed to get the right verdict.
type Option func(*settings)

// Order checks every derivative up to the n-th. The default is 1.
func Order(n int) Option { return func(s *settings) { s.order = n } }

// ForwardMode checks Jacobian-vector products as well.
func ForwardMode() Option { return func(s *settings) { s.forward = true } }

// Seed sets the source of a check's random choices. The same seed gives the same report. The default is 0.
func Seed(seed uint64) Option { return func(s *settings) { s.randomSeed = seed } }

// Context has a check stop, with the context's error, once ctx is done.
func Context(ctx context.Context) Option { return func(s *settings) { s.ctx = ctx } }

// Rules takes the gradient rules from r.
func Rules(r *gradients.Registry) Option { return func(s *settings) { s.rules = r } }

// EveryElement moves each element by itself, however many there are. It costs at least two evaluations for each.
func EveryElement() Option { return func(s *settings) { s.everyElement = true } }

// Tolerate lets a check pass in spite of some findings, such as the corners of Relu, if the other elements agree. It
// takes [NonFinite], [Jump], [Corner] and [Faint].
func Tolerate(findings ...Finding) Option {
	return func(s *settings) { s.tolerated = append(s.tolerated, findings...) }
}

func newSession(opts []Option) (*session, error) {
	s := &session{settings: settings{ctx: context.Background(), order: 1, rules: gradients.NewRegistry()}}
	for _, opt := range opts {
		opt(&s.settings)
	}
	switch {
	case s.order < 1:
		return nil, fmt.Errorf("the order is %d; it must be at least 1", s.order)
	case s.ctx == nil:
		return nil, errors.New("the context is nil")
	case s.rules == nil:
		return nil, errors.New("the registry is nil")
	case slices.ContainsFunc(s.tolerated, func(f Finding) bool { return f < NonFinite || f > Faint }):
		return nil, fmt.Errorf("only NonFinite, Jump, Corner and Faint can be tolerated, not %v", s.tolerated)
	}
	s.random = rand.New(rand.NewPCG(s.randomSeed, 0))
	return s, s.ctx.Err()
}
