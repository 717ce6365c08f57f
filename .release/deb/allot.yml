# The settings of allot.service. /usr/share/doc/allot/docs/config.md has them all.
#
# As it stands, this file founds a cluster of one that only this machine can
# reach, and that asks for no token. For a node of a larger cluster, edit it
# BEFORE the first start: a node that has founded a cluster joins no other.

# The service may write only here and in /var/backups/allot.
data-dir: /var/lib/allot

api: 127.0.0.1:7420
raft: 127.0.0.1:7421
gossip: 127.0.0.1:7422

# For a cluster, put this machine's own address in the three lines above, and set
# these. The credentials come from "allot credentials create", and must belong
# to the user allot.
#name: n1
#credentials: /etc/allot/n1
#join: [10.0.0.1:7422, 10.0.0.2:7422, 10.0.0.3:7422]

#backup-dir: /var/backups/allot
