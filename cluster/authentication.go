package cluster

import "fmt"

// A node that does not authenticate its callers makes each of them an admin of the whole
// cluster. So members may take up authentication, one by one, but none may drop it, and
// no node joins without it once a member has it.

// authenticationFormat is the first command format whose nodes say whether they authenticate.
const authenticationFormat = 2

const turnOnAuthentication = "start it with --credentials, --admin-digest-file or an identity service"

func (p peer) lacksAuthentication() bool { return !p.Authenticates && p.Format >= authenticationFormat }

// checkAuthenticationKept goes by the data directory alone, so that the node stops before it serves.
func (n *Node) checkAuthenticationKept(last peer) error {
	if last.ClusterID == "" || !last.Authenticates || n.config.Authenticates {
		return nil
	}
	return Unfit(fmt.Errorf("data directory %s is that of a member with authentication, and this node has none, so every caller would be a cluster admin: %s",
		n.config.DataDir, turnOnAuthentication))
}

// authenticator returns the name of a member that authenticates its callers, or "".
func (m *membership) authenticator() string {
	for _, server := range m.consensus.servers() {
		if member := m.node.describe(string(server.ID)); member.Authenticates {
			return member.Name
		}
	}
	return ""
}

// warnOfOpenMembers names those that have yet to follow the others.
func (m *membership) warnOfOpenMembers() {
	if m.authenticator() == "" {
		return
	}
	for _, server := range m.consensus.servers() {
		if member := m.node.describe(string(server.ID)); member.alive && member.lacksAuthentication() {
			m.node.gossip.warnOnce("a member has no authentication though others have, and makes every caller a cluster admin",
				"member", member.Name, "remedy", turnOnAuthentication)
		}
	}
}
