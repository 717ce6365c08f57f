package importfile

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
)

// nameInterfaces keeps apart the addresses of an owner that has several. Those with one
// MAC stay together, since on a network a MAC belongs to one interface.
func (s *recordSet) nameInterfaces() {
	type unnamed struct {
		hash uint64
		row  int32
	}
	var all []unnamed
	seed := maphash.MakeSeed()
	for _, i := range s.inferred {
		if owner, ok := s.rows[i].ownerWithoutInterface(); ok {
			all = append(all, unnamed{maphash.Bytes(seed, owner), i})
		}
	}
	// Sorting by a hash finds an owner's rows in far less memory than a map of all owners would take.
	slices.SortFunc(all, func(a, b unnamed) int { return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.row, b.row)) })
	var named []int32
	for len(all) > 0 {
		end := 1
		for end < len(all) && all[end].hash == all[0].hash {
			end++
		}
		if end > 1 {
			byOwner := map[string][]int32{}
			for _, u := range all[:end] {
				owner, _ := s.rows[u.row].ownerWithoutInterface()
				byOwner[string(owner)] = append(byOwner[string(owner)], u.row)
			}
			for _, rows := range byOwner {
				if len(rows) > 1 {
					s.nameInterfacesOf(rows)
					named = append(named, rows...)
				}
			}
		}
		all = all[end:]
	}
	slices.Sort(named)
	for _, i := range named {
		s.notes.countRow("an owner has several rows and no interface, so the address is the interface", int(s.rows[i].line))
	}
}

// ownerWithoutInterface returns the space and the owner, as one key, of a row that names no interface.
func (r *waitingRow) ownerWithoutInterface() (key []byte, ok bool) {
	var space, owner []byte
	if a, isPacked := r.packed.Allocation(); isPacked {
		space, owner, ok = a.Space, a.Owner, len(a.Interface) == 0
	} else if a := r.record.GetAllocation(); a != nil {
		space, owner, ok = []byte(a.GetSpace()), []byte(a.GetOwner()), a.GetInterface() == ""
	} else if kept := r.record.GetReservation(); kept.GetOwner() != "" {
		space, owner, ok = []byte(kept.GetSpace()), []byte(kept.GetOwner()), kept.GetInterface() == ""
	}
	if !ok {
		return nil, false
	}
	return bytes.Join([][]byte{space, owner}, []byte("/")), true // No space's name has a slash.
}

// nameInterfacesOf takes the rows of one owner, in order.
func (s *recordSet) nameInterfacesOf(rows []int32) {
	byMAC := map[string]string{}
	for _, i := range rows {
		row := &s.rows[i]
		row.record = row.message()
		if a := row.record.GetAllocation(); a == nil {
			row.record.GetReservation().Interface = row.record.GetReservation().GetAddress()
		} else if a.Interface = cmp.Or(byMAC[a.GetMac()], a.GetAddress()); a.GetMac() != "" {
			byMAC[a.GetMac()] = a.GetInterface()
		}
		s.pack(row)
	}
}
