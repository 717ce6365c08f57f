package alloc

// Shapes makes pools whose layouts all have the same Offsets and LastOctets. Those that differ only
// in where they lie share what is compiled, so many cost little more than one. The zero value is ready.
type Shapes struct{ first map[shape]*Pool }

type shape struct {
	bits, bitLen     int
	lastOctet        byte
	useEnds, gateway bool
	gatewayOffset    uint128
}

// NewPool is [NewPool], which is all that it does on a nil Shapes.
func (s *Shapes) NewPool(l Layout) (*Pool, error) {
	if s == nil || len(l.Ranges)+len(l.Exclude) > 0 || l.Prefix.Overlaps(mapped) {
		return NewPool(l)
	}
	if err := l.validate(); err != nil {
		return nil, err
	}
	base := offsetOf(l.Prefix.Addr())
	key := shape{bits: l.Prefix.Bits(), bitLen: l.Prefix.Addr().BitLen(), lastOctet: byte(base.lo), useEnds: l.UseEnds}
	if key.gateway = l.Prefix.Contains(l.Gateway); key.gateway {
		key.gatewayOffset = offsetOf(l.Gateway).sub(base)
	}
	like := s.first[key]
	if like == nil {
		pool, err := NewPool(l)
		if s.first == nil {
			s.first = map[shape]*Pool{}
		}
		if err == nil {
			s.first[key] = pool.Clone()
		}
		return pool, err
	}
	plan := *like.plan
	plan.prefix, plan.gateway, plan.shift = l.Prefix, l.Gateway, new(base.sub(offsetOf(like.plan.prefix.Addr())))
	plan.usable = plan.shifted(plan.usable)
	return &Pool{plan: &plan, taken: like.taken.clone(), available: like.available}, nil
}
