package fsm

// names lets millions of records share the few strings that name their tenants and actors.
type names map[string]string

func (n *names) share(name string) string {
	const most = 4096
	if known, ok := (*n)[name]; ok {
		return known
	}
	if *n == nil || len(*n) == most {
		*n = names{}
	}
	(*n)[name] = name
	return name
}
