package render

import (
	"math/big"
	"strings"
)

// sixtyFour is how many addresses a /64 has.
var sixtyFour = new(big.Int).Lsh(big.NewInt(1), 64)

// BlockCount writes some of a block's total addresses: in /64s, rounded down to hundredths, if the block has at least one.
// Both counts are decimal.
func BlockCount(count, total string) string {
	n, isCount := new(big.Int).SetString(count, 10)
	all, isTotal := new(big.Int).SetString(total, 10)
	if !isCount || !isTotal || n.Sign() <= 0 || all.Cmp(sixtyFour) < 0 {
		return count
	}
	if n.Cmp(sixtyFour) == 0 {
		return "1 /64"
	}
	hundredths := n.Rsh(n.Mul(n, big.NewInt(100)), 64)
	if hundredths.Sign() == 0 {
		return "<0.01 /64s"
	}
	return strings.TrimSuffix(new(big.Rat).SetFrac(hundredths, big.NewInt(100)).FloatString(2), ".00") + " /64s"
}

// ShortCount writes a decimal count that is too long to read as 1.8e+19.
func ShortCount(count string) string {
	const mostDigits = 12
	if n, ok := new(big.Float).SetString(count); ok && len(count) > mostDigits {
		return n.Text('e', 1)
	}
	return count
}
