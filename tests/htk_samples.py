"""Small files of HTK and Kaldi, written out by hand."""

import struct

import numpy as np

# Every supported macro, a tee model, a model with two entries and a step back, and shared parts.
MMF = """~o <HMMSETID> small <STREAMINFO> 1 2 <VecSize> 2<NULLD><USER><DIAGC>
~v "varFloor1" <VARIANCE> 2 0.01 0.01
~v "wide" <VARIANCE> 2 2.0 1.5
~u "origin" <MEAN> 2 0 0
~m "far" <MEAN> 2 5 5 ~v "wide" <GCONST> 4.77
~w "one" <SWEIGHTS> 1 1.0
~s "quiet" ~u "origin" <VARIANCE> 2 0.5 0.5
~t "plain" <TRANSP> 4  0 1 0 0  0 0.6 0.4 0  0 0 0.7 0.3  0 0 0 0
~h "sil" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 ~s "quiet"
<TRANSP> 3  0 1 0  0 0.8 0.2  0 0 0 <ENDHMM>
~h "sp" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 ~s "quiet"
<TRANSP> 3  0 0.3 0.7  0 0.5 0.5  0 0 0 <ENDHMM>
~h "a" <BeginHMM> <NumStates> 4
<State> 2 <NumMixes> 3 ~w "one" <Stream> 1
<Mixture> 1 0.25 ~m "far"
<Mixture> 3 0.75 <RClass> 1 <Mean> 2 4 -4 ~v "wide"
<State> 3 <Mean> 2 4 0 <Variance> 2 1 1
~t "plain" <EndHMM>
~h "b" <BEGINHMM> <NUMSTATES> 4
<STATE> 2 <MEAN> 2 -4 4 ~v "wide"
<STATE> 3 <MEAN> 2 -4 -4 ~v "wide"
<TRANSP> 4  0 0.6 0.4 0  0 0.5 0.3 0.2  0 0.25 0.5 0.25  0 0 0 0 <ENDHMM>
"""
HMM_LIST = "sil\nsp\na\nb\na+b a\na-b b\n"
DICTIONARY = "A a sp\nAB 0.5 a b sp\nB [bee] b sp\nSENT-END [] sil\n"
CONFIG = """# Coding
SOURCERATE = 625.0
TARGETKIND = MFCC_E_D_A
HPARM: TARGETRATE = 100000.0  # 10 ms
WINDOWSIZE = 250000.0
NUMCHANS = 26
HREC: FORCEOUT = T
ENORMALISE = F
LOFREQ = 64
"""
MLF = """#!MLF!#
"*/a.lab"
0 2500000 sil -10.5
2500000 4000000 w -20.25 ONE
4000000 5000000 ah -1
5000000 6000000 t -3 TWO
.
"*/no_%%.lab"
NO
///
KNOW
.
"*/b*.lab"
"two words"
caf\\303\\251
7
.
"""


def binary_mmf():
    """One model of one state, as HHEd -B would save it."""

    def keyword(code, form="", *values):
        return b":" + bytes([code]) + struct.pack(">" + form, *values)

    return b"".join(
        [
            b"~o\n", keyword(5, "hh", 1, 2), keyword(6, "h", 2), keyword(7),
            b'<USER><DIAGC>~h "a"\n',
            keyword(0), keyword(4, "h", 3), keyword(15, "h", 2), keyword(3, "h", 1),
            keyword(17, "hf", 1, 1), keyword(20, "h2f", 2, 1.5, -2), keyword(21, "h2f", 2, 4, 0.25),
            keyword(24, "f", 3.67), keyword(27, "h9f", 3, 0, 1, 0, 0, 0.75, 0.25, 0, 0, 0),
            keyword(2),
        ]
    )  # fmt: skip


def archive():
    """Every form of matrix, and what each holds."""
    sizes = struct.pack("<ffii", -1, 2, 3, 1)
    knots = np.array([0, 13107, 39321, 65535], "<u2").tobytes()
    entries = {
        b"text  [\n  1 2.5\n  -3 4e1 ]\n": [[1, 2.5], [-3, 40]],
        b"single \0BFM " + struct.pack("<bibi2f", 4, 1, 4, 2, 1, 2): [[1, 2]],
        b"double \0BDM " + struct.pack("<bibi2d", 4, 2, 4, 1, 3, 4): [[3], [4]],
        b"columns \0BCM " + sizes + knots + bytes([32, 128, 255]): [[-0.8], [-0.2], [1]],
        b"words \0BCM2 " + sizes + struct.pack("<3H", 0, 13107, 65535): [[-1], [-0.6], [1]],
        b"bytes \0BCM3 " + sizes + bytes([0, 51, 255]): [[-1], [-0.6], [1]],
    }
    return b"".join(entries), list(entries.values())
