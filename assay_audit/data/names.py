"""The usual names of the columns that play each role."""

import re

from assay_audit.data.column_names import plain_name

# Tiers are separated by "|", and the first tier that a file has wins. "--" stands for the prefix
# of an SDTM or SEND domain.
_USUAL = {
    "study": "STUDYID | STUDY | NSTUDYC | STUDYN | NSTUDY | PROTOCOL",
    "subject": "USUBJID | ID | SUBJECT | SUBJECTID | SUBJID | SUBJ | SUBID | PERSONID"
    " | PATIENT | PATIENTID | ANIMAL"
    " | ANIMALID | PARTICIPANT | SITENO | STATION | MONITORINGLOCATIONIDENTIFIER",
    "time": "TIME | AFRLT | ATFD | TAFD | ACTUALTIME | NFRLT | NOMTIME | NOMINALTIME | NTIME"
    " | TIMEPOINT | HOUR | HOURS | --ELTM | --TPTNUM",
    "value": "DV AVAL CONC CONCENTRATION ACONC ODV LIDV OBS RESN | --STRESN"
    " | RESULT RESULTVA RESULTMEASUREVALUE | MEASUREMENT | VALUE OBSERVATION | Y"
    " | LDV LNDV DVL LOGDV | --STRESC | --ORRES",
    "status": "BLQ BQL BLOQ BLLOQ BLQFL BLQFN BLQFLAG BQLFLAG CENS CENSORED CENSORING RNACENS"
    " COBSBQL",
    "limit": "ALLOQ | --LLOQ | LLOQ LOQ LLQ ASSAYLLQ ASSAYLLOQ | REPORTINGLIMIT RL"
    " LOWERLIMITOFQUANTIFICATION"
    " LOWERLIMITOFQUANTITATION"
    " | DETECTIONQUANTITATIONLIMITMEASUREMEASUREVALUE",
    "upper_limit": "AULOQ | --ULOQ | ULOQ ULQ ASSAYULQ",
    "unit": "AVALU | --STRESU | UNIT UNITS CONCUNIT CONCUNITS CONCENTRATIONUNIT CONCENTRATIONUNITS"
    " RESU CONCU UOM"
    " DVUNIT DVU RESULTUNIT RESULTUNITS | DVIDU | EVENTU"
    " | RESULTMEASUREMEASUREUNITCODE",
    "limit_unit": "ASSAYLLQUNIT LOQUNITS LOQUNIT LLOQUNIT LLOQUNITS LLOQU"
    " DETECTIONQUANTITATIONLIMITMEASUREMEASUREUNITCODE",
    "analyte": "ANALYTE | PARAMCD | --TESTCD | PARAM | COMPOUND | MOLECULE"
    " | CONSTITUENT | DETERMINAND | PARAMETER | DVID | YTYPE | OBSID | OUTEQ"
    " | CHARACTERISTICNAME | NAME | CMT",
    "matrix": "MATRIX | --SPEC | SPECIMEN",
    "assay": "ASSAY | ASSAYID | METHOD | --METHOD",
    "lab": "LAB | LABORATORY | --NAM",
    "period": "PERIOD | APERIOD | EPOCH | PART | OCC",
    "date": "ANALYSISDATE | ASSAYDATE | RUNDATE | DATE | SAMPLEDATE | COLLECTIONDATE | SAMPLEDT"
    " | --DTC | ADT | ADTM | UDTC | DTIM | ACTIVITYSTARTDATE",
    "run": "RUN | RUNID | BATCH | --RUNID",
    "dilution": "DILUTION DILUTIONFACTOR DILFACTOR DIL",
    "dose": "DOSE | DOSEA | DOSEP",
    "prediction": "IPRED IPRE | PREDICTION | PRED",
    "log_prediction": "LOGPREDICTION LOGIPRED LIPRED LNIPRED LOGPRED",
    "sd": "SD | SIGMA | W",
    "loglik": "LOGLIK LOGLIKELIHOOD LL LLIK",
}
USUAL_NAMES = {role: [tier.split() for tier in tiers.split("|")] for role, tiers in _USUAL.items()}
ROLES = tuple(USUAL_NAMES)
FIT_ROLES = ("prediction", "log_prediction", "sd", "loglik")
_FINDINGS_DOMAINS = ("PC", "IS", "LB", "MB", "MS", "MI", "BS", "CP", "GF", "PF")
ROLE_OF_NAME = {
    **{
        name.replace("--", prefix): role
        for role, tiers in USUAL_NAMES.items()
        for tier in tiers
        for name in tier
        for prefix in _FINDINGS_DOMAINS
    },
    **{plain_name(role): role for role in ROLES},
}
OWN_ROLES = ("value", "status", "limit", "upper_limit", "unit", "limit_unit")
"""In a wide sheet, each result column may have its own column for these."""
ALSO_CELLS = frozenset({"BLQ", "BQL", "BLOQ", "BLLOQ", "LLOQ", "LOQ", "Y", "W", "SD", "CENSORED"})
"""Usual names that are also usual cells of a record."""
HEADER_NAMES = frozenset({*ROLE_OF_NAME, "EVID", "AMT"} - ALSO_CELLS)
ADAM_FLAGS = ("BLQFL", "BLQFN")
NOT_DETECTED_CODES = ("U", "UJ", "ND")
NAME_PARTS = {
    "status": r"B(?:E?LOW)?L?LO[QD]|BLQ|BQL|BDL|LOQFL|(?<!LI)CENS(?!US)(?:OR(?:ED|ING)?)?"
    r"|NONDETECT|DETECT(?!ION|OR|LIMIT)(?:ED)?|QUANTIFI(?:ED|ABLE)",
    "above": r"^(?:ALQ|AQL|AULOQFL|ABOVEU?LOQ)",
    "upper_limit": r"ULOQ|ULQ|UPPERLIMITOFQUANT[A-Z]*",
    "limit": r"(?<!U)L?LOQ|LLQ|(?:LOWER)?LIMIT(?:OF)?QUANT[A-Z]*|QUANT[A-Z]*LIMIT"
    r"|REPORT(?:ING)?LIMIT|^(?:LOWER|ASSAY)?LIMIT$|^(?:P?QL|MRL)$",
    "detection_limit": r"(?<!U)L?LOD$|^L?LOD|^M?DL$|MDL$|DETECT(?:ION)?LIMIT|LIMIT(?:OF)?DETECTION",
    "unit": r"UNITS?|UOM|U$",
}
"""What marks a name that is no usual one. The rest of the name may say whose column it is."""
CONCENTRATION = re.compile(
    r".*CONC(?!OM).*|(LOG10|LOG|LN)?(C|CP|COBS|DV(OR|ORIG)?|RES[CN]?|OUT|VL"
    r"|VIR(AL|US)LOAD|(HIV|HCV)?RNA|LEVEL|TIT(ER|RE))"
)
"""The name of a value, where nothing better is found."""
COVARIATE = re.compile(
    r"(B|BL|BASE|BASELINE)?(AGE.*|WT|WGT|B?W|(BODY)?WEIGHT|HT|HEIGHT|BMI|BSA|SEX|GENDER|RACE|E?GFR"
    r"|CRCL|CLCR|S?CREA(T|TININE)?|SCR|ALB(UMIN)?|ALT|AST|ALP|T?BILI(RUBIN)?|HGB|HCT)(BL)?"
    r"|BASE.*|.*BASELINE.*"
    r"|.*(DOSE|TIME|DATE|VISIT|DURATION|VOLUME|DEPTH).*|.*(DAY|WEEK|YEAR|HOUR)S?"
    r"|AMT|AMOUNT|RATE|DUR|II|ADDL|SS|EVID|MDV|TA[DF]D?|P(VAL(UE)?)?|MW|LAT(ITUDE)?|LON(G|GITUDE)?"
    r"|(..)?(ORNR|STNR)(LO|HI|C)|A[N1-9]R?(LO|HI)C?|(REF|NORMAL).*|M?CRIT\d.*|SHIFT\d.*|P?CHG.*"
    r"|.*(PRED|ERROR|MEAN|MEDIAN|AVERAGE|STDEV|NOMINAL).*|SD|SEM?|CV|MIN|MAX|N|[CI]?WRES"
)
"""Columns that hold no result of the assay, whatever their cells and their unit."""
REMARKS = (
    "REMARK",
    "REMARKS",
    "REMARKCD",
    "REMARKCODE",
    "RMK",
    "QUALIFIER",
    "FLAG",
    "FLAGS",
    "CODE",
    "SIGN",
    "RESULTQUALIFIER",
    "LABQUALIFIER",
    "MEASUREQUALIFIERCODE",
    "RESULTDETECTIONCONDITIONTEXT",
)
RECORD_KEYS = (
    "USUBJID",
    "PCSEQ",
    "ISSEQ",
    "LBSEQ",
    "MBSEQ",
    "ASEQ",
    "REC",
    "ROW",
    "NUM",
    "RECSEQ",
    "SAMPLEID",
)
SUMMARIES = (
    "TOTAL",
    "MEAN",
    "AVERAGE",
    "MEDIAN",
    "ARITHMETIC MEAN",
    "GEOMETRIC MEAN",
    "GEOMEAN",
    "GEO MEAN",
    "GEO. MEAN",
)
"""They start a row of a sheet that is no record."""
SHORT_SUMMARIES = ("N", "SUM", "SD", "S.D.", "SEM", "CV", "CV%", "%CV", "CV (%)", "MIN", "MAX")
"""So do these, but only beside the others: they may also be a subject's initials."""
EPISODE = "reset count"
STACKED = "column"
"""In a wide sheet, the column from which a record comes."""
OCCASIONS = (
    *("POOLID", "VISIT", "VISITNUM", "VISITDY", "AVISIT", "DAY", "NDAY", "CYCLE", "OCC", "CMT"),
    *("--DY", "--TPT", "--TPTREF", "--ENDTC", "ATPTREF", "DTYPE", "REPLICATE", "TYPE"),
    *("TREATMENT", "TRT", "GROUP", "--TPTNUM", EPISODE, STACKED),
)
"""Columns that tell two samples of one subject and time apart."""
