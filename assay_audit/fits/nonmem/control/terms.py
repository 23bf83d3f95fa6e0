"""The words of a control stream, as NONMEM 7.5's help lists them. `NAME=` takes a value."""

from assay_audit.fits.coverage import Terms

RECORDS = Terms(
    "Records",
    implemented="""PROBLEM INPUT DATA SUBROUTINES MODEL ABBREVIATED PK PRED DES ERROR THETA OMEGA
        SIGMA ESTIMATION TABLE MIX CONTR PRIOR THETAP THETAPV OMEGAP OMEGAPD SIGMAP SIGMAPD BIND
        TOL INFN MSFI SIMULATION""",
    harmless="""COVARIANCE ANNEAL CHAIN DEFAULTS ETAS FORMAT INDEX NONPARAMETRIC OLKJDF OMIT OVARF
        PHIS RCOV RCOVI SCATTERPLOTS SIZES SLKJDF SVARF TTDF WARNINGS""",
    unsupported="AES AESINITIAL DESIGN INCLUDE LEVEL SUPERPROBLEM THETAI THETAR",
    note="""`$INFN` is refused where it changes the data, or sets a variable that the likelihood
reads. `$SIMULATION` is refused in a problem that also estimates, and `$MSFI` without the run's
`.ext`. The options of `$TABLE` and of the records without effect are not checked.""",
)

OPTIONS = {
    "DATA": Terms(
        "Options of `$DATA`",
        implemented="""IGNORE= ACCEPT= NULL= RECORDS= NRECORDS= RECS= NRECS= LAST20= TRANSLATE=
            MISDAT=""",
        harmless="WIDE NOWIDE LRECL= REWIND NOREWIND NOOPEN BLANKOK NOFDATACSV",
        unsupported="PRED_IGNORE_DATA REPL= CHECKOUT CHECKDATA",
        note="A Fortran format after the file's name is unsupported.",
    ),
    "SUBROUTINES": Terms(
        "Options of `$SUBROUTINES`",
        implemented="ADVAN= TRANS= TOL= ATOL= SSTOL= SSATOL=",
        harmless="SS= OTHER= SUBROUTINES= DP SPTWO=",
        unsupported="PRED= PK= ERROR= DES= AES= MODEL= INFN= MIX= PRIOR= CONTR= CCONTR= CRIT="
        " USMETA=",
        note="""The ADVANs are 1 to 15 and 18, each with its TRANS. A function from `OTHER` is
refused where the likelihood depends on it.""",
    ),
    "MODEL": Terms(
        "Options of `$MODEL`",
        implemented="COMPARTMENTS= NCOMPARTMENTS= NCM= NCOMPS=",
        harmless="NPARAMETERS= NPARAMS= NEQUILIBRIUM=",
        unsupported="LINK I_SS=",
        note="""Of a compartment's attributes, `INITIALOFF`, `NODOSE`, `DEFDOSE` and
`DEFOBSERVATION` are implemented, and `NOOFF` has no effect. `EQUILIBRIUM` and `EXCLUDE` need
`$AES`.""",
    ),
    "ABBREVIATED": Terms(
        "Options of `$ABBREVIATED`",
        implemented="REPLACE DECLARE PROTECT",
        harmless="""COMRES= COMSAV= DERIV1= DERIV2= FASTDER NOFASTDER CHECKMU NOCHECKMU DES=
            FUNCTION VECTOR""",
        note="A declared function is refused where the likelihood depends on it.",
    ),
    "PRIOR": Terms(
        "Options of `$PRIOR`",
        implemented="NWPRI NTHETA= NETA= NEPS= NTHP= NETP= NEPP= NPEXP=",
        harmless="DISPLAY ICMAX= ITYP= NSAM= ISS= PLEV= CNT= IFND= MODE= IVAR=",
        unsupported="TNPRI",
        note="""Several experiments and conditions on the problem are unsupported. Nothing of
`$PRIOR` is refused where the last step has `NOPRIOR=1`.""",
    ),
    "ESTIMATION": Terms(
        "Options of `$ESTIMATION`",
        implemented="""METHOD= INTERACTION NOINTERACTION LAPLACIAN LAPLACE NOLAPLACIAN NOLAPLACE
            PREDICTION LIKELIHOOD -2LOGLIKELIHOOD -2LLIKELIHOOD LNTWOPI NOPRIOR= ETADER= FNLETA=
            MAXEVALS= MAXEVALUATIONS= EONLY= ATOL= FILE= FORMAT= DELIM= ORDER= OMITTED NOCENTERING
            NOFO PHITYPE=""",
        harmless="""ABORT NOABORT NOHABORT AUTO= BAYES_PHI_STORE= BIONLY= BOOTDATA= CALPHA=
            CINTERVAL= CITER= CLOCKSEED= CNSAMP= CONSTRAIN= CTYPE= DERCONT= DF= DFS= ETABARCHECK
            NOETABARCHECK ETASAMPLES= ETASTYPE= FAST FPARAFILE= GRD= GRDQ= GRID= IACCEPT= IACCEPTL=
            IKAPPA= ISAMPEND= ISAMPLE= ISAMPLE_M1= ISAMPLE_M1A= ISAMPLE_M1B= ISAMPLE_M2= ISAMPLE_M3=
            ISCALE_MAX= ISCALE_MIN= KAPPA= KNUTHSUMOFF= LEVCENTER= LEVWT= MADAPT= MAPCOV= MAPINTER=
            MAPITER= MAPITERS= MASSRESET= MCETA= MSFO= MUM= NBURN= NITER= NOCOV= NOLABEL= NONINFETA=
            NOSUB= NOTITLE= NSAMPLE= NSIGDIGITS= NUMDER= NUMERICAL NONUMERICAL NUTS_BASE=
            NUTS_DELTA= NUTS_EPARAM= NUTS_GAMMA= NUTS_INIT= NUTS_MASS= NUTS_MAXDEPTH= NUTS_OPARAM=
            NUTS_REG= NUTS_SPARAM= NUTS_STEPINTER= NUTS_STEPITER= NUTS_TERM= NUTS_TEST=
            NUTS_TRANSFORM= OACCEPT= OLKJDF= OLNTWOPI OPTMAP= OSAMPLE_M1= OSAMPLE_M2= OSAMPLE_M3=
            OVARF= PACCEPT= PARAFILE= PARAFPRINT= PMADAPT= PKAPPA= NUTSREG=
            POSTHOC NOPOSTHOC PRINT= PSAMPLE_M1= PSAMPLE_M2=
            PSAMPLE_M3= PSCALE_MAX= PSCALE_MIN= RANMETHOD= REPEAT NOREPEAT REPEAT1 NOREPEAT1
            REPEAT2 NOREPEAT2 SADDLE_HESS= SADDLE_RESET= SEED= SELECT= SIGDIGITS= SIGL= SIGLO=
            SLKJDF= SLOW NOSLOW SORT NOSORT STDOBJ= SVARF= TBLN= THIN= TPU= TTDF= ZERO=
            THETABOUNDTEST NOTHETABOUNDTEST TBOUNDTEST NOTBOUNDTEST TBT NOTBT OMEGABOUNDTEST
            NOOMEGABOUNDTEST OBOUNDTEST NOOBOUNDTEST OBT NOOBT SIGMABOUNDTEST NOSIGMABOUNDTEST
            SBOUNDTEST NOSBOUNDTEST SBT NOSBT""",
        unsupported="CENTERING FO STIELTJES PRIORC",
        note="""The methods are `ZERO`, `CONDITIONAL`, `IMP`, `IMPMAP`, `DIRECT`, `SAEM`, `ITS`,
`BAYES` and `NUTS`, after a `CHAIN` or not. `HYBRID` and `FNLETA=2` are unsupported. An option is
refused only if it holds in the last step, and `PRIORC` only where that step has a prior.""",
    ),
}

VALUES = Terms(
    "Options of `$THETA`, `$OMEGA` and `$SIGMA`",
    implemented="""FIXED BLOCK DIAGONAL SAME VALUES NAMES SD STANDARD VARIANCE CORRELATION
        COVARIANCE CHOLESKY""",
    harmless="UNINT ABORT NOABORT NOABORTFIRST NUMBERPOINTS NUMBERPTS NUMPOINTS",
    note="Bounds, labels and repeats are read. Another word is an error in the input.",
)

ITEMS = Terms(
    "Data items",
    implemented="""ID L1 L2 DV MDV TIME DATE DAT1 DAT2 DAT3 EVID AMT RATE SS II ADDL CMT PCMT
        CALL""",
    harmless="RAW_ MRG_",
    unsupported="CONT RPT_ REPL_ XVID1 XVID2 XVID3 XVID4 XVID5",
    note="""An unsupported item is accepted where its values change nothing. A negative `ADDL` is
unsupported, and so are `RAW_` and `MRG_` without `MDV`. Rows with an `MDV` of 100 or 101 are left
out of the estimation, with their doses and covariates.""",
)

ASSIGNED = Terms(
    "Reserved variables that code assigns",
    implemented="""Y F_FLAG YLO YUP CORRL2 CALLFL MTIME A_0 A_INITIAL DADT NSPOP P MIXP
        Sn SC S0 Fn F0 FO Rn Dn ALAGn""",
    harmless="""MU_n MTDIFF COMRES COM MDVRES DV_LOQ DV_LAQ CDF_L CDF_LA ETASXI MXSTEP ITASK_
        STOP_TIME MUFIRSTREC OBJQUICK NOFIRSTDERCODE BAYES_EXTRA_REQUEST I_REC""",
    unsupported="""A_U A_UFLG I_SS ISSMOD CTLO CTUP RPTO RPTON PRDFL SKIP_ PRED_IGNORE_DATA MDVI1
        MDVI2 MDVI3 NEWBIO TSCALE XSCALE""",
    note="""The basic parameters of each ADVAN are implemented too. A `YLO` over `YUP` is
unsupported, as are verbatim code and `CALL` where the likelihood may depend on them. `EXIT`,
`WRITE` and `PRINT` have no effect.""",
)

READ = Terms(
    "Reserved variables that code reads",
    implemented="""THETA ETA EPS ERR OMEGA SIGMA F A T ICALL NEWIND NEWL2 NIREC NDREC TSTATE MPAST
        A_0FLG MIXNUM COMACT NPDE_MODE IREP NREP""",
    unsupported="""MIXEST MIXP MNOW MNEXT DOSTIM DOSREC EVTREC NVNT ISFINL
        LIREC NINDR INDR1 INDR2 NIND_7
        IIDX CNTID OBJECT TEMPLT PASSRC NPROB IPROB S1IT S1NIT S1NUM S2IT S2NIT S2NUM NTHES_ NETAS_
        NEPSS_ MSEC MFIRST IFIRSTEM RPTI PR_Y PR_CT DEN_ CDEN_ IERE IERC THETAF OMEGAF SIGMAF SETHET
        SEOMEG SESIGM THSIMP OMSIMP SGSIMP PRED_IGNORE_DATA_TEST ADDL_ACTUAL ADDL_TIME ADDL_TIMEDIFF
        AD_n_m""",
    note="""These, and any other name that the code does not define, are refused only where the
likelihood depends on them. They may serve tables.""",
)

ALL = (RECORDS, ITEMS, *OPTIONS.values(), VALUES, ASSIGNED, READ)
