package native

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv6"
	"golang.org/x/sys/unix"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
)

const (
	// maxDatagram is well above what fits an Ethernet frame. Longer ones count as malformed.
	maxDatagram = 4096
	// receiveBuffer holds a few thousand packets, as when a rack starts at once.
	receiveBuffer = 4 << 20
)

// udpSocket is bound to one interface, so that servers of other spaces can have the others.
type udpSocket struct {
	*net.UDPConn
	data, control []byte
}

func listenUDP(network string, port int, iface *net.Interface, prepare func(fd int) error) (*udpSocket, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(descriptor uintptr) {
			fd := int(descriptor)
			// Only the first may pass the system's limit, and it needs CAP_NET_ADMIN.
			if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, receiveBuffer) != nil {
				err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, receiveBuffer)
			}
			err = errors.Join(err, unix.BindToDevice(fd, iface.Name), unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1),
				prepare(fd))
		})
		return errors.Join(controlErr, err)
	}}
	conn, err := config.ListenPacket(context.Background(), network, fmt.Sprintf(":%d", port))
	if err != nil {
		return nil, err
	}
	return &udpSocket{UDPConn: conn.(*net.UDPConn), data: make([]byte, maxDatagram), control: make([]byte, 256)}, nil
}

func (s *udpSocket) receive() (packet.In, error) {
	n, controlLength, flags, from, err := s.ReadMsgUDPAddrPort(s.data, s.control)
	if err != nil {
		return packet.In{}, err
	}
	in := packet.In{Data: bytes.Clone(s.data[:n]), From: from, Received: time.Now()}
	if flags&unix.MSG_TRUNC != 0 {
		return in, packet.ErrMalformed
	}
	for rest := s.control[:controlLength]; len(rest) > 0; {
		var header unix.Cmsghdr
		var data []byte
		if header, data, rest, err = unix.ParseOneSocketControlMessage(rest); err != nil {
			return in, err
		}
		switch {
		case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO: // index, local address, destination
			in.Unicast = bytes.Equal(data[4:8], data[8:12])
			if local := netip.AddrFrom4([4]byte(data[4:8])); !local.IsUnspecified() {
				in.Local = local
			}
		case header.Level == unix.IPPROTO_IPV6 && header.Type == unix.IPV6_PKTINFO: // destination, index
			in.Unicast = !netip.AddrFrom16([16]byte(data[:16])).IsMulticast()
		case header.Level == unix.SOL_SOCKET && header.Type == unix.SCM_TIMESTAMP:
			// A packet may have waited in the kernel for long, while the process was stopped.
			var stamp unix.Timeval
			if _, err := binary.Decode(data, binary.NativeEndian, &stamp); err != nil {
				return in, err
			}
			in.Received = in.Received.Add(-max(0, in.Received.Sub(time.Unix(stamp.Unix()))))
		}
	}
	return in, nil
}

// send fails rather than wait for room in the socket's buffer: a machine that got its reply late
// would count its lease past the time for which the cluster keeps the address.
func (s *udpSocket) send(_ packet.In, reply packet.Out) error {
	addr, port := reply.To.Addr(), int(reply.To.Port())
	if addr.Is4() {
		return sendNow(s, reply.Data, &unix.SockaddrInet4{Addr: addr.As4(), Port: port})
	}
	// The socket's interface is the zone of a link-local address.
	return sendNow(s, reply.Data, &unix.SockaddrInet6{Addr: addr.As16(), Port: port})
}

func sendNow(conn syscall.Conn, data []byte, to unix.Sockaddr) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = unix.Sendto(int(fd), data, unix.MSG_DONTWAIT, to) })
	return errors.Join(controlErr, err)
}

func listen6(iface *net.Interface) (socket, error) {
	return listenUDP("udp6", dhcpv6.DefaultServerPort, iface, func(fd int) error {
		err := unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
		for _, group := range []net.IP{dhcpv6.AllDHCPRelayAgentsAndServers, dhcpv6.AllDHCPServers} {
			membership := &unix.IPv6Mreq{Multiaddr: [16]byte(group), Interface: uint32(iface.Index)}
			err = errors.Join(err, unix.SetsockoptIPv6Mreq(fd, unix.IPPROTO_IPV6, unix.IPV6_JOIN_GROUP, membership))
		}
		return err
	})
}

// socket4 can also reach a machine by its MAC.
type socket4 struct {
	*udpSocket
	index int
	// frames is nil without CAP_NET_RAW. Broadcasts then take its place (RFC 2131, 4.1).
	frames *os.File
}

func listen4(iface *net.Interface) (socket, error) {
	udp, err := listenUDP("udp4", dhcpv4.ServerPort, iface, func(fd int) error {
		return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
	})
	if err != nil {
		return nil, err
	}
	s := &socket4{udpSocket: udp, index: iface.Index}
	// With protocol zero it receives nothing.
	if fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err == nil {
		s.frames = os.NewFile(uintptr(fd), "packet socket")
	}
	return s, nil
}

func (s *socket4) send(request packet.In, reply packet.Out) error {
	if reply.MAC == nil {
		return s.udpSocket.send(request, reply)
	}
	if s.frames == nil || !request.Local.IsValid() {
		reply.To = netip.AddrPortFrom(netip.AddrFrom4([4]byte{255, 255, 255, 255}), reply.To.Port())
		return s.udpSocket.send(request, reply)
	}
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	to := &unix.SockaddrLinklayer{Protocol: protocol, Ifindex: s.index, Halen: uint8(len(reply.MAC))}
	copy(to.Addr[:], reply.MAC)
	data := datagram(netip.AddrPortFrom(request.Local, dhcpv4.ServerPort), reply.To, reply.Data)
	return sendNow(s.frames, data, to)
}

func (s *socket4) Close() error {
	if s.frames == nil {
		return s.udpSocket.Close()
	}
	return errors.Join(s.udpSocket.Close(), s.frames.Close())
}

// datagram puts an IPv4 and a UDP header before a payload.
func datagram(from, to netip.AddrPort, payload []byte) []byte {
	const ipLength, udpLength = 20, 8
	data := append(make([]byte, ipLength+udpLength, ipLength+udpLength+len(payload)), payload...)
	ip, udp, put := data[:ipLength], data[ipLength:], binary.BigEndian.PutUint16

	ip[0], ip[6], ip[8], ip[9] = 0x45, 0x40, 64, unix.IPPROTO_UDP // version and length, do not fragment, time to live
	put(ip[2:], uint16(len(data)))
	copy(ip[12:], from.Addr().AsSlice())
	copy(ip[16:], to.Addr().AsSlice())
	put(ip[10:], ^sum(0, ip))

	put(udp[0:], from.Port())
	put(udp[2:], to.Port())
	put(udp[4:], uint16(len(udp)))
	checksum := ^sum(sum(unix.IPPROTO_UDP+uint16(len(udp)), ip[12:]), udp)
	if checksum == 0 {
		checksum = 0xffff // Zero would say that there is none.
	}
	put(udp[6:], checksum)
	return data
}

// sum adds data to a one's complement sum (RFC 1071).
func sum(start uint16, data []byte) uint16 {
	total := uint32(start)
	for i, b := range data {
		total += uint32(b) << (8 * (1 - i%2))
	}
	for total > 0xffff {
		total = total>>16 + total&0xffff
	}
	return uint16(total)
}
