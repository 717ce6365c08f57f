package query

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// The change log stores a record under the number that its kind has in a snapshot.

// memberKind is that of no table.
const memberKind = 255

type loggedKind struct {
	number uint8
	name   string
}

// loggedKinds lacks grants and intents, which only keep track of the talk with drivers.
var loggedKinds, loggedTypes = func() (map[reflect.Type]loggedKind, map[uint8]reflect.Type) {
	kinds, types := map[reflect.Type]loggedKind{}, map[uint8]reflect.Type{}
	for _, k := range append(state.ReportedKinds(), codec.Kind{Number: memberKind, Type: reflect.TypeFor[record.Member]()}) {
		if k.Type != reflect.TypeFor[record.Grant]() && k.Type != reflect.TypeFor[record.Intent]() {
			kinds[reflect.PointerTo(k.Type)], types[k.Number] = loggedKind{number: k.Number, name: strings.ToLower(k.Type.Name())}, k.Type
		}
	}
	return kinds, types
}()

// KindOf names the kind of a record in the change log, such as "subnet".
func KindOf(r any) string { return loggedKinds[reflect.TypeOf(r)].name }

// LoggedKinds returns all such names, in order.
func LoggedKinds() (names []string) {
	for k := range maps.Values(loggedKinds) {
		names = append(names, k.name)
	}
	slices.Sort(names)
	return names
}

// IsLogged reports whether a change is for the change log and for watchers.
func IsLogged(c *record.Change) bool {
	switch r := c.Record().(type) {
	case *record.Allocation:
		return true
	case *record.Reservation:
		return c.After == nil || r.Revision == c.Revision // Else only its CoolUntil has changed, which nobody sees.
	case *record.Space:
		return r.Name != record.Default || c.Type == record.Updated // It comes and goes with its tenant.
	}
	return KindOf(c.Record()) != ""
}

// HiddenSecret stands for a driver's token in the change log.
const HiddenSecret = "*"

func withoutSecret(r any) any {
	switch r := r.(type) {
	case *record.Token:
		k := *r
		clear(k.Digest[:])
		return &k
	case *record.Driver:
		if r.Token != "" {
			d := *r
			d.Token = HiddenSecret
			return &d
		}
	}
	return r
}

// AppendChange appends a change that [IsLogged], without its secrets, its revision and its time.
func AppendChange(dst []byte, c *record.Change) []byte {
	p, _ := packers.Get().(*codec.Packer)
	p.Data = dst
	(*storedChange)(c).Pack(p)
	dst, p.Data = p.Data, nil
	packers.Put(p)
	return dst
}

var packers = sync.Pool{New: func() any { return new(codec.Packer) }}

// DecodeChange reverses [AppendChange].
func DecodeChange(data []byte, revision uint64, wall int64) (*record.Change, error) {
	c := &record.Change{Revision: revision, Wall: wall}
	if len(data) > 0 && loggedTypes[data[0]] == nil {
		return nil, fmt.Errorf("a change of revision %d is of kind %d, so it was %w", revision, data[0], codec.ErrNewerFormat)
	}
	if err := codec.Decode(data, (*storedChange)(c)); err != nil {
		return nil, fmt.Errorf("a change of revision %d %w", revision, err)
	}
	return c, nil
}

type storedChange record.Change

func (c *storedChange) Pack(p *codec.Packer) {
	var kind uint8
	switch {
	case !p.Reading:
		kind = loggedKinds[reflect.TypeOf((*record.Change)(c).Record())].number
		p.Data = append(p.Data, kind)
	case len(p.Data) == 0:
		p.Broken = true
		return
	default:
		kind, p.Data = p.Data[0], p.Data[1:]
	}
	before, after, inSubnet := c.Before != nil, c.After != nil, c.Subnet != nil
	p.Flags(&before, &after, &inSubnet, &c.Occupied, &c.Imported)
	codec.PackNumber(p, &c.Type)
	codec.PackNumber(p, &c.Count)
	codec.PackNumber(p, &c.TenantID)
	codec.PackNumber(p, &c.Cause)
	codec.PackNumber(p, &c.Ending)
	codec.PackNumber(p, &c.Undoes)
	codec.PackNumber(p, &c.Part)
	codec.PackNumber(p, &c.Operation)
	p.Text(&c.Actor, &c.Source, &c.RequestID, &c.Comment, &c.Tenant, &c.Space, &c.Block)
	if inSubnet {
		if p.Reading {
			c.Subnet = new(record.SubnetInfo)
		}
		c.Subnet.Pack(p)
	}
	if before {
		packRecord(p, kind, &c.Before)
	}
	if after {
		packRecord(p, kind, &c.After)
	}
	switch (*record.Change)(c).Record().(type) {
	case nil:
		p.Broken = true
	case *record.Allocation, *record.Reservation:
		p.Broken = p.Broken || !inSubnet
	}
}

func packRecord(p *codec.Packer, kind uint8, field *any) {
	r := withoutSecret(*field)
	if p.Reading {
		r = reflect.New(loggedTypes[kind]).Interface()
		*field = r
	}
	if packable, ok := r.(codec.Packable); ok {
		packable.Pack(p)
	} else {
		p.CBOR(r)
	}
}
