package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	register("image", func(f *File) {
		f.Kernel("halve(results []E, places []int32, image []E, width, rows int)", halve)
	})
}

// halve finds each window's winner in the even lanes, and then packs those lanes together. It reads and writes whole
// vectors, past the end of each row.
func halve(g *Gen) {
	results, places, image, width := g.Arg("results"), g.Arg("places"), g.Arg("image"), g.Arg("width")
	words := g.Size / 4 // in an element
	packValues := g.wordOrder("values", func(i int) int { return i/words*2*words + i%words })
	packPlaces := g.wordOrder("places", func(i int) int { return i * 2 * words })
	lanes := g.words("lanes", func(i int) int { return i / words })
	down, one := g.broadcastWord(width), g.words("ones", func(int) int { return 1 })
	start, half := g.GP64(), g.CopyInt(width)
	g.XORQ(start, start)
	g.SHRQ(imm(1), half)

	across := func(x, at Vec) (best, place Vec) {
		right := g.swap(x[0], g.Size)
		wins := g.Greater(right, x)
		return g.Select(wins, right, x), g.Select(wins, g.addWords(at, one), at)
	}
	g.Repeat(g.Arg("rows"), func() {
		column, pixel := g.GP64(), g.CopyInt(start)
		g.XORQ(column, column)
		loop := g.Here("vector")
		at, upper := g.addWords(lanes, g.broadcastWord(pixel)), g.Address(g.At(image, pixel))
		high, highAt := across(g.LoadAt(Mem{Base: upper}, nil), at)
		low, lowAt := across(g.LoadAt(g.At(upper, width), nil), g.addWords(at, down))
		wins := g.Greater(low, high)
		g.StoreAt(g.At(results, column), g.permuteWords(g.Select(wins, low, high), packValues), nil)
		g.StoreAt(Mem{Base: places, Index: column, Scale: 4}, g.permuteWords(g.Select(wins, lowAt, highAt), packPlaces), nil)
		g.ADDQ(imm(g.Lanes()), pixel)
		g.ADDQ(imm(g.Lanes()/2), column)
		g.CMPQ(column, half)
		g.JLT(loop)

		g.LEAQ(g.At(results, half), results)
		g.LEAQ(Mem{Base: places, Index: half, Scale: 4}, places)
		g.LEAQ(Mem{Base: start, Index: width, Scale: 2}, start)
	})
}

// words returns the vector of 32-bit integers whose i-th is f(i).
func (g *Gen) words(name string, f func(i int) int) Vec {
	values := make([]operand.Constant, g.Bytes/4)
	for i := range values {
		values[i] = operand.U32(f(i))
	}
	return g.LoadAt(g.table(fmt.Sprintf("%s%dx%d", name, g.Lanes(), g.Size), values...), nil)
}

func (g *Gen) broadcastWord(x Int) Vec {
	low := g.XMM()
	g.VMOVQ(x, low)
	return g.each(1, func(_ int, r reg.VecVirtual) { g.VPBROADCASTD(low, r) })
}

func (g *Gen) addWords(a, b Vec) Vec { return g.binary(g.VPADDD, g.VPADDD, a, b) }

// wordOrder returns the order with which permuteWords takes word f(i) to place i.
func (g *Gen) wordOrder(name string, f func(i int) int) Vec {
	if g.neon() { // which permutes bytes
		return g.words(name, func(i int) int { return f(i)*0x04040404 + 0x03020100 })
	}
	return g.words(name, f)
}

func (g *Gen) permuteWords(x, order Vec) Vec {
	if g.neon() {
		return g.binary(g.VPSHUFB, g.VPSHUFB, x, order)
	}
	return g.binary(g.VPERMPS, g.VPERMPS, order, x)
}
